apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: svcbridge
  namespace: svcbridge
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, delete]
  # OpenShift asks for this when a slice has addresses of the cluster's own pods.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    verbs: [create]
  # --adopt removes the Endpoints that the replaced tool left.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [delete]
  # Only with a hub, on which the daemon publishes the Services that have a ServiceExport.
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: svcbridge
  namespace: svcbridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: svcbridge
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
