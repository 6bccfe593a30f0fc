apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: svcbridge
  namespace: svcbridge
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: svcbridge
