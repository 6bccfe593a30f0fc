apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-write-endpoints
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get, list, watch, create, update]
  # OpenShift asks for this when Endpoints have addresses of the cluster's own pods.
  - apiGroups: [""]
    resources: [endpoints/restricted]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-write-endpoints
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-write-endpoints
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
