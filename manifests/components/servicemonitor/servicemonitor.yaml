apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: svcbridge
  namespace: svcbridge
  labels:
    app.kubernetes.io/name: svcbridge
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: svcbridge
  endpoints:
    - port: http
      interval: 30s
