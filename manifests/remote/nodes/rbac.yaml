apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-node-reader
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-node-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-node-reader
subjects:
  - kind: ServiceAccount
    name: svcbridge-reader
    namespace: svcbridge
