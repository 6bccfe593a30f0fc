{{- /* These give the same permissions as manifests/hub, which `svcbridge hub join` applies. */}}
{{- $hub := .Values.hub | default dict }}
{{- if and $hub.members .Values.namespaced }}
  {{- fail "hub.members needs namespaces and a ClusterRole, which namespaced rules out; set only one of them" }}
{{- end }}
{{- if and $hub.members (not .Values.rbac.create) }}
  {{- fail "hub.members makes roles, which rbac.create=false rules out; set rbac.create to true, or use `svcbridge hub join`" }}
{{- end }}
{{- /* The role is the release's own, so that an uninstall takes nothing from the members that `hub join` made. */}}
{{- $reader := print (include "svcbridge.name" .) "-hub-records" }}

{{- if $hub.members }}
{{- if and (ne (toString $hub.createNamespace) "false") (ne .Release.Namespace "svcbridge-hub") }}
---
apiVersion: v1
kind: Namespace
{{- /* Deleting it would delete the drains, and the members that `hub join` made. */}}
{{ include "svcbridge.metadata" (dict "root" . "name" "svcbridge-hub" "clusterScoped" true "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "svcbridge.metadata" (dict "root" . "name" $reader "clusterScoped" true) }}
rules:
  - {apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch]}
{{- end }}

{{- range $name, $subjects := include "svcbridge.hubSubjects" . | fromJson }}
{{- $namespace := print "svcbridge-hub-" $name }}
{{- $account := print "member-" $name }}
---
apiVersion: v1
kind: Namespace
{{ include "svcbridge.metadata" (dict "root" $ "name" $namespace "clusterScoped" true) }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "svcbridge.metadata" (dict "root" $ "name" "records" "namespace" $namespace) }}
spec:
  hard:
    count/podtemplates: 100k
---
apiVersion: v1
kind: ServiceAccount
{{ include "svcbridge.metadata" (dict "root" $ "name" $account "namespace" "svcbridge-hub" "labels" (dict "svcbridge.io/hub-member" $name)) }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "svcbridge.metadata" (dict "root" $ "name" "publisher" "namespace" $namespace) }}
rules:
  - {apiGroups: [""], resources: [podtemplates], verbs: [create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "svcbridge.metadata" (dict "root" $ "name" $account "namespace" "svcbridge-hub") }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote $name }}], verbs: [get, create, update]}
{{- range $role, $in := dict "publisher" $namespace $account "svcbridge-hub" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "svcbridge.metadata" (dict "root" $ "name" $role "namespace" $in) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $role }}
subjects: {{- toYaml $subjects | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "svcbridge.metadata" (dict "root" $ "name" (print $reader ":" $name) "clusterScoped" true) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $reader | quote }}
subjects: {{- toYaml $subjects | nindent 2 }}
{{- end }}
