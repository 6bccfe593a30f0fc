apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge
rules: # `make manifests` writes these from the permissions in the Go source.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, delete]
  # OpenShift asks for this when a slice has addresses of the cluster's own pods.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    verbs: [create]
  # --adopt removes the Endpoints that the replaced tool left.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [delete]
  # Only with a hub, on which the daemon publishes the Services that have a ServiceExport.
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Optional: a source's addresses in the local ranges are left out or reported.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
  # Optional: finds a second installation with the same --instance. Change the name along with that.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [svcbridge-default]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge
subjects:
  - kind: ServiceAccount
    name: svcbridge
    namespace: svcbridge
