{{- /*
Starts a role, whose rules follow, after its binding to the daemon. It takes a dict of root and
suffix. Both are cluster-wide unless the value namespaced is set. With the key local, both are
in the daemon's namespace, and with the key bindIn the binding is in that namespace.
*/}}
{{- define "svcbridge.role" }}
{{- $clusterRole := not (or .local .root.Values.namespaced) }}
{{- $clusterBinding := and $clusterRole (not .bindIn) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" $clusterBinding }}
{{ include "svcbridge.metadata" (dict "root" .root "suffix" .suffix "namespace" .bindIn "clusterScoped" $clusterBinding) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ ternary "ClusterRole" "Role" $clusterRole }}
  name: {{ include "svcbridge.name" .root }}{{ .suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "svcbridge.serviceAccount" .root | quote }}
    namespace: {{ include "svcbridge.namespace" .root | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" $clusterRole }}
{{ include "svcbridge.metadata" (dict "root" .root "suffix" .suffix "clusterScoped" $clusterRole) }}
rules:
{{- end }}

{{- /* The kustomize manifests give the reason for each rule, and a test holds the two equal. */}}
{{- if .Values.rbac.create }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-election" "local" true) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [svcbridge-{{ .Values.instance }}], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}

{{- include "svcbridge.role" (dict "root" . "suffix" "") }}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices/restricted], verbs: [create]}
  - {apiGroups: [""], resources: [endpoints], verbs: [delete]}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}

{{- if .Values.createNamespaces }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-create-namespaces") }}
  - {apiGroups: [""], resources: [namespaces], verbs: [create]}
{{- end }}

{{- if .Values.writeEndpoints }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-write-endpoints") }}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [endpoints/restricted], verbs: [create]}
{{- end }}

{{- if .Values.zoneHints }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-zone-hints") }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}

{{- if has "clusterset" .Values.controllers }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-clusterset") }}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports], verbs: [get, list, watch]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports/status, serviceimports/status], verbs: [update]}
{{- end }}

{{- if has "consul-export" .Values.controllers }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-consul-export") }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
{{- end }}

{{- if has "expose" .Values.controllers }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-expose") }}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [svcbridge-services, skupper-services], verbs: [get, list, watch, update, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{- if has "lease" .Values.controllers }}
{{- $registry := include "svcbridge.registryNamespace" . }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-lease" "bindIn" $registry) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, delete]}
{{- range $suffix, $verbs := dict "-registrant" "get, list, watch, create, update, delete" "-lookup" "list, watch" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "svcbridge.metadata" (dict "root" $ "suffix" $suffix "namespace" $registry) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
{{- end }}
