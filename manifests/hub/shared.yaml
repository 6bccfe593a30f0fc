# What a hub has once, whatever its members. `svcbridge hub join` applies it.
apiVersion: v1
kind: Namespace
metadata:
  name: svcbridge-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-hub-reader
rules:
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch]
