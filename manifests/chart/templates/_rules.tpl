{{/* `make manifests` writes this file from the permissions in the Go source. */}}

{{- define "svcbridge.rules.writer" }}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices/restricted], verbs: [create]}
  - {apiGroups: [""], resources: [endpoints], verbs: [delete]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports], verbs: [get, list, watch]}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  {{- end }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- end }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
  {{- end }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [svcbridge-{{ include "svcbridge.instance" . }}], verbs: [list]}
  {{- end }}
{{- end }}

{{- define "svcbridge.rules.clusterset" }}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports], verbs: [get, list, watch]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports/status, serviceimports/status], verbs: [update]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports, serviceimports], verbs: [patch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [grpcroutes, httproutes, referencegrants, tcproutes, tlsroutes, udproutes], verbs: [list]}
{{- end }}

{{- define "svcbridge.rules.consul-export" }}
  {{- if not .Values.namespaced }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
{{- end }}

{{- define "svcbridge.rules.create-namespaces" }}
  - {apiGroups: [""], resources: [namespaces], verbs: [create]}
{{- end }}

{{- define "svcbridge.rules.election" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [svcbridge-{{ include "svcbridge.instance" . }}], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "svcbridge.rules.expose" }}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [svcbridge-services, skupper-services], verbs: [get, list, watch, update, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{- define "svcbridge.rules.hub-nodes" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}

{{- define "svcbridge.rules.lease" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, delete]}
{{- end }}

{{- define "svcbridge.rules.node-readers" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}

{{- define "svcbridge.rules.readers" }}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceexports], verbs: [get, list, watch]}
{{- end }}

{{- define "svcbridge.rules.write-endpoints" }}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [endpoints/restricted], verbs: [create]}
{{- end }}

{{- define "svcbridge.rules.zone-hints" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}
