apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge-expose
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  # The second name is for --expose-skupper.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [svcbridge-services, skupper-services]
    verbs: [get, list, watch, update, delete]
  # RBAC can't limit create by name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge-expose
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-expose
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
