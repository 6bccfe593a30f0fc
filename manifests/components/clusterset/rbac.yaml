# Needed with or without the CRDs: a server refuses before it says "not found".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-clusterset
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [get, list, watch]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceimports]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports/status, serviceimports/status]
    verbs: [update]
  # Only for CRDs without a status subresource, such as AWS's.
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports, serviceimports]
    verbs: [patch]
  # Optional: Envoy Gateway needs other labels on the slices of a ServiceImport that a route names.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, httproutes, referencegrants, tcproutes, tlsroutes, udproutes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-clusterset
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-clusterset
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
