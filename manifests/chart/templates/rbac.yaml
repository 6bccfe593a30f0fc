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

{{- $settings := include "svcbridge.settings" . | fromYaml }}
{{- if and (include "svcbridge.runsDaemon" .) .Values.rbac.create }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-election" "local" true) }}
{{- include "svcbridge.rules.election" . }}

{{- include "svcbridge.role" (dict "root" . "suffix" "") }}
{{- include "svcbridge.rules.writer" . }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}

{{- range $role, $needed := dict
  "create-namespaces" $settings.createNamespaces
  "write-endpoints" $settings.writeEndpoints
  "zone-hints" $settings.zoneHints
  "hub-nodes" (include "svcbridge.publishesNodes" .)
  "clusterset" (has "clusterset" $settings.controllers)
  "consul-export" (has "consul-export" $settings.controllers)
  "expose" (has "expose" $settings.controllers) }}
{{- if $needed }}
{{- include "svcbridge.role" (dict "root" $ "suffix" (print "-" $role)) }}
{{- include (print "svcbridge.rules." $role) $ }}
{{- end }}
{{- end }}

{{- if has "lease" $settings.controllers }}
{{- $registry := include "svcbridge.registryNamespace" . }}
{{- include "svcbridge.role" (dict "root" . "suffix" "-lease" "bindIn" $registry) }}
{{- include "svcbridge.rules.lease" . }}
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
