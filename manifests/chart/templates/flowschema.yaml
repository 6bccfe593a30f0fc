{{- if and (include "svcbridge.runsDaemon" .) .Values.flowSchema.enabled }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "svcbridge.metadata" (dict "root" . "suffix" "-election" "clusterScoped" true) }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "svcbridge.serviceAccount" . | quote }}
            namespace: {{ include "svcbridge.namespace" . | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ include "svcbridge.namespace" . | quote }}]
          verbs: [get, create, update]
{{- end }}
