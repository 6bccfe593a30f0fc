{{- if include "svcbridge.runsDaemon" . }}
{{- /* The value is missing after `helm upgrade --reuse-values` from a chart that lacked it. */}}
{{- $readers := .Values.readers | default list }}
{{- if and $readers .Values.namespaced }}
  {{- fail "readers needs ClusterRoles, which namespaced rules out; leave readers empty, and bind a Role with the rules of manifests/remote yourself" }}
{{- end }}
{{- if and $readers (not .Values.rbac.create) }}
  {{- fail "readers makes roles, which rbac.create=false rules out; set rbac.create to true, or leave readers empty and bind the role of manifests/remote yourself" }}
{{- end }}

{{- $subjects := dict "readers" list "node-readers" list }}
{{- $allGetNodes := include "svcbridge.offersNodes" . }}
{{- range $i, $reader := $readers }}
  {{- if not (kindIs "string" .name) }}
    {{- fail (printf "readers[%d].name is a number, of which Helm may lose digits; put it in quotes, or use --set-string" $i) }}
  {{- end }}
  {{- $subject := pick . "kind" "name" }}
  {{- if eq .kind "ServiceAccount" }}
    {{- $_ := set $subject "namespace" (.namespace | default (include "svcbridge.namespace" $)) }}
  {{- else if .namespace }}
    {{- fail (printf "readers[%d] is a %s, which has no namespace; remove that, or set kind to ServiceAccount" $i .kind) }}
  {{- else }}
    {{- /* The API server would fill this in, and the stored binding would then differ from the rendered one. */}}
    {{- $_ := set $subject "apiGroup" "rbac.authorization.k8s.io" }}
  {{- end }}
  {{- range ternary (list "readers" "node-readers") (list "readers") (not (empty (or .nodes $allGetNodes))) }}
    {{- $_ := set $subjects . (append (get $subjects .) $subject | uniq) }}
  {{- end }}
{{- end }}

{{- range $role, $bound := $subjects }}
{{- if $bound }}
{{- $name := printf "%s-%s" (include "svcbridge.name" $) $role }}
{{- if regexMatch "^svcbridge-(node-)?reader-" $name }}
  {{- fail (printf "readers would make the binding %s, and `svcbridge link` writes those whose names start so; set fullnameOverride to another name" $name) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "svcbridge.metadata" (dict "root" $ "name" $name "clusterScoped" true) }}
rules:
{{- include (print "svcbridge.rules." $role) $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "svcbridge.metadata" (dict "root" $ "name" $name "clusterScoped" true) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects: {{- toYaml $bound | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
