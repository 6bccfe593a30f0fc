{{- if and (include "svcbridge.runsDaemon" .) .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "svcbridge.metadata" (dict "root" . "name" (include "svcbridge.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
