{{/* The daemon's arguments, as a YAML list. */}}
{{- define "svcbridge.args" -}}
{{- $namespace := include "svcbridge.namespace" . }}
{{- $args := list "run" }}
{{- range .Values.controllers }}
  {{- $args = append $args (print "--controllers=" .) }}
{{- end }}
{{- with .Values.clusterName }}
  {{- $args = append $args (print "--cluster-name=" .) }}
{{- end }}
{{- if ne .Values.instance "default" }}
  {{- $args = append $args (print "--instance=" .Values.instance) }}
{{- end }}
{{- if ne (int .Values.containerPort) 8080 }}
  {{- $args = append $args (printf "--listen=:%d" (int .Values.containerPort)) }}
{{- end }}
{{- if .Values.namespaced }}
  {{- $args = append $args (print "--watch-namespace=" $namespace) }}
{{- end }}
{{- if .Values.createNamespaces }}
  {{- $args = append $args "--create-namespaces" }}
{{- end }}
{{- if .Values.writeEndpoints }}
  {{- $args = append $args "--write-endpoints" }}
{{- end }}
{{- if .Values.zoneHints }}
  {{- $args = append $args "--zone-hints" }}
{{- end }}
{{- /* The value is missing after `helm upgrade --reuse-values` from a chart that lacked it. */}}
{{- if eq (toString .Values.pathCheck) "false" }}
  {{- $args = append $args "--path-check=false" }}
{{- end }}
{{- if include "svcbridge.readsRemotes" . }}
  {{- $args = append $args "--remote-kubeconfig-dir=/etc/svcbridge/remotes" }}
  {{- if .Values.namespaced }}
    {{- $args = append $args (print "--mirror-namespace=" $namespace) }}
  {{- end }}
{{- end }}
{{- if and (has "consul" .Values.controllers) .Values.namespaced }}
  {{- $args = append $args (print "--consul-write-namespace=" $namespace) }}
{{- end }}
{{- if and (has "consul-export" .Values.controllers) .Values.namespaced }}
  {{- $args = append $args "--consul-export-node-ports=off" }}
{{- end }}
{{- if and (has "lease" .Values.controllers) (ne (include "svcbridge.registryNamespace" .) "discovery") }}
  {{- $args = append $args (print "--registry-namespace=" (include "svcbridge.registryNamespace" .)) }}
{{- end }}
{{- if has "surrogate" .Values.controllers }}
  {{- $args = append $args (print "--surrogate-label=" .Values.surrogate.label) }}
  {{- $args = append $args (print "--surrogate-suffixes=" (join "," .Values.surrogate.suffixes)) }}
  {{- with .Values.surrogate.tag }}
    {{- $args = append $args (print "--surrogate-tag=" .) }}
  {{- end }}
{{- end }}
{{- toYaml (concat $args (include "svcbridge.extraArgs" . | fromYamlArray)) }}
{{- end }}

{{/* extraArgs, from a list or a map, as a YAML list. */}}
{{- define "svcbridge.extraArgs" -}}
{{- $args := list }}
{{- if kindIs "map" .Values.extraArgs }}
  {{- range $flag, $values := .Values.extraArgs }}
    {{- range ternary $values (list $values) (kindIs "slice" $values) }}
      {{- /* toJson keeps a large number from becoming 1e+06. */}}
      {{- if not (kindIs "invalid" .) }}
        {{- $args = append $args (printf "--%s=%s" $flag (ternary . (toJson .) (kindIs "string" .))) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- else }}
  {{- $args = .Values.extraArgs | default list }}
{{- end }}
{{- toYaml $args }}
{{- end }}

{{/* Refuses values with which the daemon would not start, or would lack a right. */}}
{{- define "svcbridge.validate" -}}
{{- if and (has "clusterset" .Values.controllers) (not .Values.clusterName) }}
  {{- fail "clusterName is empty, and clusterset needs it; set it to the name that the other clusters use for this one" }}
{{- end }}
{{- if and .Values.namespaced .Values.createNamespaces }}
  {{- fail "createNamespaces needs a ClusterRole, which namespaced rules out; set only one of them" }}
{{- end }}
{{- if and .Values.createNamespaces (not (include "svcbridge.readsRemotes" .)) (not (has "consul" .Values.controllers)) }}
  {{- fail "createNamespaces is for mirror, clusterset and consul; add one of them to controllers, or leave it false" }}
{{- end }}
{{- if and .Values.zoneHints (or .Values.namespaced (not (include "svcbridge.readsRemotes" .))) }}
  {{- fail "zoneHints is for mirror and clusterset, and needs a ClusterRole; add one of them to controllers and leave namespaced false, or leave zoneHints false" }}
{{- end }}
{{- if and .Values.remotes.projected (not (include "svcbridge.readsRemotes" .)) }}
  {{- fail "remotes.projected is for mirror and clusterset; add one of them to controllers, or leave it empty" }}
{{- end }}
{{- $values := dict "--controllers" "controllers" "--instance" "instance" "--listen" "containerPort" "--create-namespaces" "createNamespaces"
  "--write-endpoints" "writeEndpoints" "--zone-hints" "zoneHints" "--registry-namespace" "lease.namespace"
  "--namespace" "namespaceOverride" "-n" "namespaceOverride" }}
{{- range include "svcbridge.extraArgs" . | fromYamlArray }}
  {{- $flag := first (splitList "=" .) }}
  {{- with get $values $flag }}
    {{- fail (printf "extraArgs has %s, which other objects depend on; set the value %s in its place" $flag .) }}
  {{- end }}
{{- end }}
{{- end }}
