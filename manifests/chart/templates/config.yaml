{{- if include "svcbridge.runsDaemon" . }}
{{- with include "svcbridge.config" . }}
apiVersion: v1
kind: ConfigMap
{{ include "svcbridge.metadata" (dict "root" $ "suffix" "-config") }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
{{- end }}
