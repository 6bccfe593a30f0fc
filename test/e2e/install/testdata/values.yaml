clusterName: own-cluster
controllers: [mirror, clusterset, consul, consul-export, external, lease, surrogate, expose, backends]
instance: own-instance
namespaced: false
createNamespaces: true
writeEndpoints: true
zoneHints: true
pathCheck: false
config: {remotes: [{name: own-linked-remote, addresses: nodeport}]}
readers: [{kind: ServiceAccount, name: own-reader, namespace: own-readers-namespace, nodes: true}]
extraArgs:
  max-services-per-source: 1000000
  pprof: true
  allowed-cidrs: [east=10.2.0.0/16, north=10.3.0.0/16]
  mirror-selector: own-selector
  workers: null
remotes: {secretName: own-remotes, projected: [own-remote], projectedExpirationSeconds: 7200}
hub:
  secretName: own-hub-secret
  nodes: true
  members: [{name: own-member, identities: [{kind: ServiceAccount, name: own-identity, namespace: own-identities}]}]
daemon: {enabled: true}
consul: {configMapName: own-consul-variables, secretName: own-consul-files}
lease: {namespace: own-leases}
surrogate: {label: own-track, suffixes: [own-blue, own-green], tag: own-split}
image:
  registry: own-registry
  repository: own-repository
  tag: own-tag
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
imagePullSecrets: [{name: own-pull-secret}]
fullnameOverride: own-name
namespaceOverride: own-namespace
commonLabels: {own-common-label: "1"}
deploymentAnnotations: {own-deployment-annotation: "1"}
podLabels: {own-pod-label: "1"}
podAnnotations: {own-pod-annotation: "1"}
serviceAccount: {name: own-account, annotations: {own-account-annotation: "1"}}
rbac: {extraRules: [{apiGroups: [own-group], resources: [things], verbs: [get]}]}
replicaCount: 3
strategy: {type: Recreate}
revisionHistoryLimit: 0
terminationGracePeriodSeconds: 30
podDisruptionBudget: {maxUnavailable: 50%}
resources: {limits: null}
podSecurityContext: {seLinuxOptions: {level: own-level}}
securityContext: {seLinuxOptions: {level: own-container-level}}
containerPort: 9090
livenessProbe: {httpGet: {httpHeaders: [{name: own-liveness, value: "1"}]}}
readinessProbe: {httpGet: {httpHeaders: [{name: own-readiness, value: "1"}]}}
nodeSelector: {own-pool: "1"}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: own-affinity, operator: Exists}]}]
tolerations: [{key: own-taint, operator: Exists}]
topologySpreadConstraints: [{topologyKey: own-zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
priorityClassName: own-priority
dnsPolicy: Default
dnsConfig: {searches: [own-search]}
hostAliases: [{ip: 192.0.2.1, hostnames: [own-host]}]
extraEnv: [{name: NO_PROXY, value: own-exception}]
extraEnvFrom: [{secretRef: {name: own-variables}}]
extraVolumes: [{name: own-volume, emptyDir: {}}]
extraVolumeMounts: [{name: remotes, mountPath: own-mount}]
extraContainers: [{name: own-sidecar, image: app.invalid/app}]
initContainers: [{name: own-init, image: app.invalid/app}]
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: own-object}}
  - |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: own-text-{{ .Release.Name }}
service: {port: 80, annotations: {own-service-annotation: "1"}, ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv6, IPv4]}
networkPolicy: {enabled: true, from: [{namespaceSelector: {matchLabels: {own-peer: "1"}}}]}
flowSchema: {enabled: true}
scrapeAnnotations: false
serviceMonitor:
  enabled: true
  labels: {own-monitor-label: "1"}
  scrapeTimeout: 5s
  relabelings: [{targetLabel: cluster, replacement: own-relabeling}]
  metricRelabelings: [{action: drop, regex: own-metric}]
prometheusRule: {enabled: true, labels: {own-rule-label: "1"}}
dashboard: {enabled: true, labels: {own-dashboard-label: "1"}, annotations: {own-folder: "1"}}
