apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-consul-export
rules: # `make manifests` writes these from the permissions in the Go source.
  # A NodePort Service is registered at its nodes' addresses.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # For --consul-export-ingress.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-consul-export
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-consul-export
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
