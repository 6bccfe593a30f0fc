{{- $settings := include "svcbridge.settings" . | fromYaml }}
{{- $registry := include "svcbridge.registryNamespace" . }}
{{- if and (include "svcbridge.runsDaemon" .) (has "lease" $settings.controllers) .Values.lease.createNamespace (ne $registry (include "svcbridge.namespace" .)) }}
apiVersion: v1
kind: Namespace
{{- /* Deleting it would delete the Services in it. */}}
{{ include "svcbridge.metadata" (dict "root" . "name" $registry "clusterScoped" true "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
