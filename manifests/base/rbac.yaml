apiVersion: v1
kind: ServiceAccount
metadata:
  name: svcbridge
  namespace: svcbridge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: svcbridge-election
  namespace: svcbridge
rules: # `make manifests` writes these from the permissions in the Go source.
  # The Lease is named svcbridge-<instance>: change it here along with --instance.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [svcbridge-default]
    verbs: [get, update]
  # RBAC can't limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: svcbridge-election
  namespace: svcbridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: svcbridge-election
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
