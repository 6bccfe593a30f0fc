{{- if and (include "svcbridge.runsDaemon" .) .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "svcbridge.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "svcbridge.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.from }}
  ingress:
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
