apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-hub-nodes
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-hub-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-hub-nodes
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
