{{/* The values hub and daemon are missing after `helm upgrade --reuse-values` from a chart that lacked them. */}}

{{/* This is "true" unless the release has only a hub's objects. */}}
{{- define "svcbridge.runsDaemon" -}}
{{- if ne (toString (.Values.daemon | default dict).enabled) "false" }}true{{ end }}
{{- end }}

{{- define "svcbridge.hubSecret" -}}
{{ (.Values.hub | default dict).secretName | default "svcbridge-hub" }}
{{- end }}

{{/*
This is "true" if the daemon publishes its Nodes. It does so unasked if config has a hub, and has the other
clusters reach this one at addresses for which they need its Nodes.
*/}}
{{- define "svcbridge.publishesNodes" -}}
{{- $config := .Values.config | default dict }}
{{- $hasHub := false }}
{{- range $config.remotes }}
  {{- if eq (toString .kind | trim | lower) "hub" }}{{ $hasHub = true }}{{ end }}
{{- end }}
{{- $isPossible := and (include "svcbridge.readsRemotes" .) (not .Values.namespaced) (kindIs "invalid" $config.hubNodes) }}
{{- if or (include "svcbridge.settings" . | fromYaml).hubNodes (and $hasHub $isPossible (include "svcbridge.offersNodes" .)) }}true{{ end }}
{{- end }}

{{/*
The subjects of each member's bindings by its name, as a JSON map. It refuses an identity that two members
have, since each could then write the other's records.
*/}}
{{- define "svcbridge.hubSubjects" -}}
{{- $subjects := dict }}
{{- $owners := dict }}
{{- range $i, $member := (.Values.hub | default dict).members }}
  {{- if hasKey $subjects .name }}
    {{- fail (printf "hub.members has %s twice; give each member one entry" .name) }}
  {{- end }}
  {{- if has .name (list "hub" "local" "consul" "consul-export") }}
    {{- fail (printf "hub.members[%d] is called %s, as a built-in source is; call it something else" $i .name) }}
  {{- end }}
  {{- $own := list (dict "kind" "ServiceAccount" "name" (print "member-" .name) "namespace" "svcbridge-hub") }}
  {{- range $j, $identity := .identities }}
    {{- $where := printf "hub.members[%d].identities[%d]" $i $j }}
    {{- if not (kindIs "string" .name) }}
      {{- fail (printf "%s.name is a number, of which Helm may lose digits; put it in quotes, or use --set-string" $where) }}
    {{- end }}
    {{- if and (eq .kind "Group") (regexMatch "^system:(authenticated|unauthenticated|serviceaccounts(:svcbridge-hub)?)$" .name) }}
      {{- fail (printf "%s is the group %s, which has other clusters in it too; name an identity that only %s has" $where .name $member.name) }}
    {{- end }}
    {{- $subject := pick . "kind" "name" }}
    {{- if eq .kind "ServiceAccount" }}
      {{- $_ := set $subject "namespace" (.namespace | default (include "svcbridge.namespace" $)) }}
    {{- else if .namespace }}
      {{- fail (printf "%s is a %s, which has no namespace; remove that, or set kind to ServiceAccount" $where .kind) }}
    {{- else }}
      {{- /* The API server would fill this in, and the stored binding would then differ from the rendered one. */}}
      {{- $_ := set $subject "apiGroup" "rbac.authorization.k8s.io" }}
    {{- end }}
    {{- $own = append $own $subject | uniq }}
  {{- end }}
  {{- range $own }}
    {{- /* A ServiceAccount is also a user of this name. */}}
    {{- $who := ternary (printf "User system:serviceaccount:%s:%s" .namespace .name) (printf "%s %s" .kind .name) (eq .kind "ServiceAccount") }}
    {{- if ne (get $owners $who | default $member.name) $member.name }}
      {{- fail (printf "hub.members gives the %s to both %s and %s, so each could pose as the other; give each an identity of its own" $who (get $owners $who) $member.name) }}
    {{- end }}
    {{- $_ := set $owners $who $member.name }}
  {{- end }}
  {{- $_ := set $subjects .name $own }}
{{- end }}

{{- /* A ServiceAccount is also in the group of its namespace. */}}
{{- range $who, $owner := $owners }}
  {{- if hasPrefix "User system:serviceaccount:" $who }}
    {{- $group := print "Group system:serviceaccounts:" (index (splitList ":" $who) 2) }}
    {{- if ne (get $owners $group | default $owner) $owner }}
      {{- fail (printf "hub.members gives %s the %s, which includes the account of %s, so that could pose as it; give each an identity of its own" (get $owners $group) $group $owner) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $subjects }}
{{- end }}
