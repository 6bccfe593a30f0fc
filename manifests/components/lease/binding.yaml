# Bound in one namespace, as the Leases elsewhere belong to nodes and elections.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: svcbridge-lease
  namespace: discovery
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-lease
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
