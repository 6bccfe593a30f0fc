# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/hosts: 10.200.1.11,10.200.1.12
    svcbridge.io/probe: tcp:9000
  creationTimestamp: "2026-12-31T05:19:20Z"
  name: probed
  namespace: shop
  uid: 51e32152-a5fa-4f6e-88f2-92c47a0dc989
spec:
  clusterIP: 10.96.167.240
  clusterIPs:
  - 10.96.167.240
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.200.1.11
  conditions:
    ready: true
    serving: true
    terminating: false
- addresses:
  - 10.200.1.12
  conditions:
    ready: false
    serving: false
    terminating: false
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/probed
    svcbridge.io/owned-annotations: svcbridge.io/probe-failed
    svcbridge.io/owned-labels: svcbridge.io/attached
    svcbridge.io/probe-failed: 10.200.1.12:9000
  creationTimestamp: "2026-12-31T05:19:20Z"
  generation: 2
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: probed
    svcbridge.io/attached: "true"
    svcbridge.io/controller: external
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: probed-f72addc1a6
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: probed
    uid: 51e32152-a5fa-4f6e-88f2-92c47a0dc989
  uid: c5d86273-6076-4454-8943-85a2e964a9de
ports:
- name: http
  port: 8080
  protocol: TCP
