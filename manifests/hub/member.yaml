# What a hub has for each member. `svcbridge hub join` applies it with the member's name in place
# of the word in capitals. The chart's templates/hub-members.yaml must give the same permissions.
apiVersion: v1
kind: Namespace
metadata:
  name: svcbridge-hub-MEMBER
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: records
  namespace: svcbridge-hub-MEMBER
spec:
  hard:
    count/podtemplates: 100k
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: publisher
  namespace: svcbridge-hub-MEMBER
rules:
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-MEMBER
  namespace: svcbridge-hub
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  # With a name, create allows only a PUT of that Lease. A POST has no name to check, and is refused.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["MEMBER"]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: publisher
  namespace: svcbridge-hub-MEMBER
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: publisher
subjects:
  - kind: ServiceAccount
    name: member-MEMBER
    namespace: svcbridge-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-MEMBER
  namespace: svcbridge-hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: member-MEMBER
subjects:
  - kind: ServiceAccount
    name: member-MEMBER
    namespace: svcbridge-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-hub-reader:MEMBER
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-hub-reader
subjects:
  - kind: ServiceAccount
    name: member-MEMBER
    namespace: svcbridge-hub
---
# Readers take this account for the membership, so it is made last and deleted first.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: member-MEMBER
  namespace: svcbridge-hub
  labels:
    svcbridge.io/hub-member: "MEMBER"
automountServiceAccountToken: false
