# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/drain: "true"
  creationTimestamp: "2026-12-31T05:19:33Z"
  name: svcbridge-drain
  namespace: shop
  uid: 497e9de4-36b4-4fc8-8670-f7c68b8673ba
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
