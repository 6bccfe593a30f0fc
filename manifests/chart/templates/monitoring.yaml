{{- if include "svcbridge.runsDaemon" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "svcbridge.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "svcbridge.selector" . | nindent 6 }}
  endpoints:
    - port: http
      {{- include "svcbridge.optional" (pick .Values.serviceMonitor "interval" "scrapeTimeout" "relabelings" "metricRelabelings") | nindent 6 }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "svcbridge.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- (include "svcbridge.file" (list . "files/prometheusrule.yaml") | fromYaml).spec | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "svcbridge.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels "annotations" .Values.dashboard.annotations) }}
data:
  svcbridge.json: {{ include "svcbridge.file" (list . "files/dashboard.json") | toJson }}
{{- end }}
{{- end }}
