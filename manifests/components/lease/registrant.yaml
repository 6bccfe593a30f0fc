# For `svcbridge register` and the Go package. Its holder can register under any
# name and remove any registration.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: svcbridge-registrant
  namespace: discovery
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
---
# For those who only look names up.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: svcbridge-lookup
  namespace: discovery
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
