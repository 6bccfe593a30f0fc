{{- if include "svcbridge.runsDaemon" . }}
{{- /*
Two releases with one instance would take each other's Services for their own. These empty objects are
named after the instance, so Helm refuses the second release: in this namespace, and for a release that
is not namespaced also in any other.
*/}}
{{- $name := print "svcbridge-instance-" (include "svcbridge.instance" .) }}
{{- $why := dict "kubernetes.io/description" "Reserves the instance's name. Give a second release another value for instance." }}
apiVersion: v1
kind: ConfigMap
{{ include "svcbridge.metadata" (dict "root" . "name" $name "annotations" $why) }}
{{- if and .Values.rbac.create (not .Values.namespaced) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "svcbridge.metadata" (dict "root" . "name" $name "annotations" $why "clusterScoped" true) }}
{{- end }}
{{- end }}
