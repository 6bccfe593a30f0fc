{{/* The file of --config, or nothing without the value config. */}}
{{- define "svcbridge.config" -}}
{{- with .Values.config }}
{{- merge (deepCopy .) (dict "apiVersion" "svcbridge.io/v1" "kind" "Config") | toYaml }}
{{- end }}
{{- end }}

{{/* The daemon follows its remotes by itself, so only a change of the other keys rolls the pods. */}}
{{- define "svcbridge.configChecksum" -}}
{{ omit (include "svcbridge.config" . | fromYaml) "remotes" "remoteDefaults" | toJson | sha256sum }}
{{- end }}

{{/*
The settings that other objects depend on, as a YAML map. Each may be a value of its own or a key of
config. It is an error to give two different ones, since the daemon's roles could follow only one.
*/}}
{{- define "svcbridge.settings" -}}
{{- $config := .Values.config | default dict }}
{{- $defaults := dict "controllers" (list "mirror") "clusterName" "" "instance" "default"
  "createNamespaces" false "writeEndpoints" false "zoneHints" false "hubNodes" false "lease.namespace" "discovery" }}
{{- $values := set (pick .Values "controllers" "clusterName" "instance" "createNamespaces" "writeEndpoints" "zoneHints")
  "lease.namespace" .Values.lease.namespace }}
{{- $_ := set $values "hubNodes" (.Values.hub | default dict).nodes }}
{{- $fromConfig := set (deepCopy $config) "lease.namespace" (dig "namespace" nil ($config.lease | default dict)) }}
{{- $settings := dict }}
{{- range $key, $default := $defaults }}
  {{- $value := index $values $key | default $default }}
  {{- $inConfig := index $fromConfig $key }}
  {{- if not (kindIs "invalid" $inConfig) }}
    {{- if not (has (toJson $value) (list (toJson $default) (toJson $inConfig))) }}
      {{- fail (printf "%s and config.%s differ; set only one of them" (ternary "hub.nodes" $key (eq $key "hubNodes")) $key) }}
    {{- end }}
    {{- $value = $inConfig }}
  {{- end }}
  {{- $_ := set $settings $key $value }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "svcbridge.instance" -}}
{{ (include "svcbridge.settings" . | fromYaml).instance }}
{{- end }}
