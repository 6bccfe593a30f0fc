{{- if include "svcbridge.runsDaemon" . }}
{{- include "svcbridge.validate" . }}
{{- $envFrom := .Values.extraEnvFrom | default list }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- if include "svcbridge.readsRemotes" . }}
  {{- $volumes = append $volumes (dict "name" "remotes" "secret" (dict "secretName" .Values.remotes.secretName "optional" true)) }}
  {{- $mounts = append $mounts (dict "name" "remotes" "mountPath" "/etc/svcbridge/remotes" "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" "hub" "secret" (dict "secretName" (include "svcbridge.hubSecret" .) "optional" true)) }}
  {{- $mounts = append $mounts (dict "name" "hub" "mountPath" "/etc/svcbridge/hub" "readOnly" true) }}
{{- end }}
{{- with include "svcbridge.projectedRemotes" . | fromYamlArray }}
  {{- $tokens := list }}
  {{- range . }}
    {{- $token := dict "path" . "audience" (print "svcbridge:" .) "expirationSeconds" (int $.Values.remotes.projectedExpirationSeconds) }}
    {{- $tokens = append $tokens (dict "serviceAccountToken" $token) }}
  {{- end }}
  {{- $volumes = append $volumes (dict "name" "remote-tokens" "projected" (dict "sources" $tokens)) }}
  {{- $mounts = append $mounts (dict "name" "remote-tokens" "mountPath" "/var/run/secrets/svcbridge" "readOnly" true) }}
{{- end }}
{{- if include "svcbridge.usesConsul" . }}
  {{- $envFrom = prepend $envFrom (dict "configMapRef" (dict "name" .Values.consul.configMapName "optional" true)) }}
  {{- $volumes = append $volumes (dict "name" "consul" "secret" (dict "secretName" .Values.consul.secretName "optional" true)) }}
  {{- $mounts = append $mounts (dict "name" "consul" "mountPath" "/etc/svcbridge/consul" "readOnly" true) }}
{{- end }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if .Values.config }}
  {{- /* The whole folder is mounted, since the kubelet never updates a file that is mounted by subPath. */}}
  {{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" (print (include "svcbridge.name" .) "-config"))) }}
  {{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/svcbridge/config" "readOnly" true) }}
  {{- $_ := set $annotations "checksum/config" (include "svcbridge.configChecksum" .) }}
{{- end }}
{{- if .Values.scrapeAnnotations }}
  {{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.containerPort) "prometheus.io/path" "/metrics") }}
{{- end }}
{{- $spread := list }}
{{- range .Values.topologySpreadConstraints }}
  {{- $own := dict "labelSelector" (.labelSelector | default (dict "matchLabels" (include "svcbridge.selector" $ | fromYaml))) }}
  {{- $spread = append $spread (merge $own .) }}
{{- end }}
{{- $image := printf "%s:%s" (list .Values.image.registry .Values.image.repository | compact | join "/") (.Values.image.tag | default .Chart.AppVersion) }}
apiVersion: apps/v1
kind: Deployment
{{ include "svcbridge.metadata" (dict "root" . "annotations" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if not (kindIs "invalid" .Values.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  {{- end }}
  {{- with .Values.strategy }}
  strategy: {{- ternary (omit . "rollingUpdate") . (eq (get . "type") "Recreate") | toYaml | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- include "svcbridge.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "svcbridge.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- include "svcbridge.optional" (dict "annotations" $annotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "svcbridge.serviceAccount" . | quote }}
      # Services named svcbridge* would become SVCBRIDGE_* variables, which are flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "svcbridge.optional" (merge
        (pick .Values "nodeSelector" "affinity" "tolerations" "priorityClassName" "dnsPolicy" "dnsConfig" "hostAliases" "initContainers")
        (dict "securityContext" .Values.podSecurityContext "topologySpreadConstraints" $spread "volumes" (concat $volumes (.Values.extraVolumes | default list))
          "imagePullSecrets" (.Values.imagePullSecrets | default (dig "imagePullSecrets" list (.Values.global | default dict))))) | nindent 6 }}
      containers:
        - name: svcbridge
          image: {{ list $image .Values.image.digest | compact | join "@" | quote }}
          args: {{- include "svcbridge.args" . | nindent 12 }}
          ports:
            - name: http
              containerPort: {{ .Values.containerPort }}
          {{- include "svcbridge.optional" (merge
            (pick .Values "livenessProbe" "readinessProbe" "resources" "securityContext")
            (dict "imagePullPolicy" .Values.image.pullPolicy "env" .Values.extraEnv "envFrom" $envFrom "volumeMounts" (concat $mounts (.Values.extraVolumeMounts | default list)))) | nindent 10 }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
