apiVersion: v1
kind: Namespace
metadata:
  name: svcbridge
  # As in ../base, so that applying this where the daemon runs takes nothing away.
  labels:
    app.kubernetes.io/name: svcbridge
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: svcbridge-reader
  namespace: svcbridge
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-reader
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-reader
subjects:
  - kind: ServiceAccount
    name: svcbridge-reader
    namespace: svcbridge
---
# Kubernetes fills in a token that doesn't expire. To revoke it for good, delete
# the ServiceAccount too: for the same account the same token may be made again.
apiVersion: v1
kind: Secret
metadata:
  name: svcbridge-reader-token
  namespace: svcbridge
  annotations:
    kubernetes.io/service-account.name: svcbridge-reader
type: kubernetes.io/service-account-token
