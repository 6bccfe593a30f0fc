{{/* The daemon's arguments, as a YAML list. */}}
{{- define "svcbridge.args" -}}
{{- $namespace := include "svcbridge.namespace" . }}
{{- $settings := include "svcbridge.settings" . | fromYaml }}
{{- /* A flag would win over the file, so none is made from a default that config replaces. */}}
{{- $config := .Values.config | default dict }}
{{- $args := list "run" }}
{{- if $config }}
  {{- $args = append $args "--config=/etc/svcbridge/config/config.yaml" }}
{{- end }}
{{- if not $config.controllers }}
  {{- range $settings.controllers }}
    {{- $args = append $args (print "--controllers=" .) }}
  {{- end }}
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
  {{- $args = append $args "--hub-kubeconfig=/etc/svcbridge/hub/kubeconfig" }}
  {{- if and (include "svcbridge.publishesNodes" .) (not $config.hubNodes) }}
    {{- $args = append $args "--hub-nodes" }}
  {{- end }}
  {{- if .Values.namespaced }}
    {{- $args = append $args (print "--mirror-namespace=" $namespace) }}
  {{- end }}
{{- end }}
{{- if and (has "consul" $settings.controllers) .Values.namespaced }}
  {{- $args = append $args (print "--consul-write-namespace=" $namespace) }}
{{- end }}
{{- if and (has "consul-export" $settings.controllers) .Values.namespaced }}
  {{- $args = append $args "--consul-export-node-ports=off" }}
{{- end }}
{{- if and (has "lease" $settings.controllers) (ne (include "svcbridge.registryNamespace" .) (dig "namespace" nil ($config.lease | default dict) | default "discovery")) }}
  {{- $args = append $args (print "--registry-namespace=" (include "svcbridge.registryNamespace" .)) }}
{{- end }}
{{- if has "surrogate" $settings.controllers }}
  {{- range $key := list "label" "suffixes" "tag" }}
    {{- $value := index $.Values.surrogate $key }}
    {{- if and $value (kindIs "invalid" (index ($config.surrogate | default dict) $key)) }}
      {{- $args = append $args (printf "--surrogate-%s=%s" $key (join "," $value)) }}
    {{- end }}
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

{{/* Refuses values with which the daemon would not start, or would lack a permission. */}}
{{- define "svcbridge.validate" -}}
{{- $settings := include "svcbridge.settings" . | fromYaml }}
{{- range $key, $value := dict "listen" "containerPort" "namespace" "namespaceOverride" "remoteKubeconfigDir" "remotes.secretName" "hubKubeconfig" "hub.secretName" }}
  {{- if hasKey ($.Values.config | default dict) $key }}
    {{- fail (printf "config has %s, which other objects depend on; set the value %s in its place" $key $value) }}
  {{- end }}
{{- end }}
{{- if hasKey (.Values.config | default dict) "remoteTokenDir" }}
  {{- fail "config has remoteTokenDir, and the chart mounts the tokens in the default folder; remove it, and give a remote whose token lies elsewhere a tokenFile" }}
{{- end }}
{{- if and (has "clusterset" $settings.controllers) (not $settings.clusterName) }}
  {{- fail "clusterName is empty, and clusterset needs it; set it to the name that the other clusters use for this one" }}
{{- end }}
{{- if and .Values.namespaced $settings.createNamespaces }}
  {{- fail "createNamespaces needs a ClusterRole, which namespaced rules out; set only one of them" }}
{{- end }}
{{- if and $settings.createNamespaces (not (include "svcbridge.readsRemotes" .)) (not (has "consul" $settings.controllers)) }}
  {{- fail "createNamespaces is for mirror, clusterset and consul; add one of them to controllers, or leave it false" }}
{{- end }}
{{- if and $settings.zoneHints (or .Values.namespaced (not (include "svcbridge.readsRemotes" .))) }}
  {{- fail "zoneHints is for mirror and clusterset, and needs a ClusterRole; add one of them to controllers and leave namespaced false, or leave zoneHints false" }}
{{- end }}
{{- if and $settings.hubNodes (or .Values.namespaced (not (include "svcbridge.readsRemotes" .))) }}
  {{- fail "hub.nodes is for mirror and clusterset, and needs a ClusterRole; add one of them to controllers and leave namespaced false, or leave hub.nodes false" }}
{{- end }}
{{- if and .Values.remotes.projected (not (include "svcbridge.readsRemotes" .)) }}
  {{- fail "remotes.projected is for mirror and clusterset; add one of them to controllers, or leave it empty" }}
{{- end }}
{{- $values := dict "--controllers" "controllers" "--instance" "instance" "--listen" "containerPort" "--create-namespaces" "createNamespaces"
  "--write-endpoints" "writeEndpoints" "--zone-hints" "zoneHints" "--hub-nodes" "hub.nodes" "--registry-namespace" "lease.namespace"
  "--namespace" "namespaceOverride" "-n" "namespaceOverride" "--remote-token-dir" "config.remotes[].tokenFile" }}
{{- if .Values.config }}{{ $_ := set $values "--config" "config" }}{{ end }}
{{- if .Values.readers }}{{ $_ := set $values "--cluster-name" "clusterName" }}{{ end }}
{{- range include "svcbridge.extraArgs" . | fromYamlArray }}
  {{- $flag := first (splitList "=" .) }}
  {{- with get $values $flag }}
    {{- fail (printf "extraArgs has %s, which other objects depend on; set the value %s in its place" $flag .) }}
  {{- end }}
{{- end }}
{{- end }}
