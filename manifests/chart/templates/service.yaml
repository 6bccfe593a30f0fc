{{- if include "svcbridge.runsDaemon" . }}
apiVersion: v1
kind: Service
{{ include "svcbridge.metadata" (dict "root" . "suffix" "-metrics" "annotations" .Values.service.annotations) }}
spec:
  selector: {{- include "svcbridge.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
  {{- include "svcbridge.optional" (pick .Values.service "ipFamilyPolicy" "ipFamilies") | nindent 2 }}
{{- end }}
