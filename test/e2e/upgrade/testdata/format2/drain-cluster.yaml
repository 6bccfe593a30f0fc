# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/drain: "true"
  creationTimestamp: "2026-12-31T05:19:33Z"
  name: svcbridge-drain
  namespace: kube-public
  uid: 1a280be4-b280-40c7-85ae-ba51de11a084
spec:
  clusterIP: None
  clusterIPs:
  - None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
