apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://${NODE_DIR}/containerd.sock
clusterDomain: cluster.local
clusterDNS: ["${NODE_IP}"]
resolvConf: ""
# Only the fleet's own network reaches the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

# The node shares the machine, and leaves its resources and folders alone.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins

# A changed Secret reaches its pods within this time.
syncFrequency: 10s
# The lab follows a client's log, which must not be rotated meanwhile.
containerLogMaxSize: 1Gi
