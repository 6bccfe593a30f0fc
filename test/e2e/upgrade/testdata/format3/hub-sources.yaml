# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  labels:
    svcbridge.io/export: "true"
  name: alias
  namespace: shop
  uid: 9d328cae-dfd7-454c-84ae-94997dea7c53
spec:
  externalName: alias.example
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  sessionAffinity: None
  type: ExternalName
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  labels:
    svcbridge.io/export: "true"
  name: balanced
  namespace: shop
  uid: b89a8ac1-68bc-461d-9415-fba878d50225
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.100.21
  clusterIPs:
  - 10.96.100.21
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    nodePort: 31213
    port: 80
    protocol: TCP
    targetPort: 8080
  sessionAffinity: None
  type: LoadBalancer
status:
  loadBalancer:
    ingress:
    - ip: 10.1.200.1
      ipMode: VIP
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  labels:
    svcbridge.io/export: "true"
  name: db
  namespace: shop
  uid: ebe44bbf-7d0a-4fa8-9677-11ece40cc9dc
spec:
  clusterIP: None
  clusterIPs:
  - None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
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
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  labels:
    svcbridge.io/export: "true"
  name: on-nodes
  namespace: shop
  uid: e6bdf887-0063-4304-949f-80c9bd82dd88
spec:
  clusterIP: 10.96.90.120
  clusterIPs:
  - 10.96.90.120
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    nodePort: 31401
    port: 80
    protocol: TCP
    targetPort: 8080
  sessionAffinity: None
  type: NodePort
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  name: private
  namespace: shop
  uid: 65930e1b-80d1-401b-93d4-d83a2b0a8fcc
spec:
  clusterIP: 10.96.83.105
  clusterIPs:
  - 10.96.83.105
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
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  labels:
    svcbridge.io/global: "true"
  name: queue
  namespace: shop
  uid: 730f4939-3495-4536-b128-be7ea63bd42e
spec:
  clusterIP: 10.96.33.98
  clusterIPs:
  - 10.96.33.98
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
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  name: search
  namespace: shop
  uid: eb37b77e-98f9-478e-aeda-40e67ae14b89
spec:
  clusterIP: 10.96.164.37
  clusterIPs:
  - 10.96.164.37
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
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  labels:
    svcbridge.io/export: "true"
    team: front
  name: web
  namespace: shop
  uid: e5b8c01f-a9bd-4c01-b698-33377247a5a3
spec:
  clusterIP: 10.96.122.7
  clusterIPs:
  - 10.96.122.7
  - fd00:96::67f5
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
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
  - 10.1.4.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    kubernetes.io/service-name: balanced
  name: balanced
  namespace: shop
  uid: 9c23212f-4744-4305-a88a-e32662269fae
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.1.1
  conditions:
    ready: true
  hostname: db-0
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  generation: 1
  labels:
    kubernetes.io/service-name: db
  name: db
  namespace: shop
  uid: fcec74da-3628-428d-a9bc-a9c35b940b8d
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.5.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    kubernetes.io/service-name: on-nodes
  name: on-nodes
  namespace: shop
  uid: a8d1ec2f-63d3-422c-bef5-80368a91ddc1
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.6.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    kubernetes.io/service-name: private
  name: private
  namespace: shop
  uid: 1a1359b0-2e08-462a-aa72-8e208fa3f548
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.3.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    kubernetes.io/service-name: queue
  name: queue
  namespace: shop
  uid: f0dda1e8-5996-4be6-a6a4-7d878190e0db
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.2.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: 8ddafa60-6335-4cc1-9ec8-b31e69058410
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.0.1
  conditions:
    ready: true
- addresses:
  - 10.1.0.2
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web
  namespace: shop
  uid: 3d22095c-6b69-4689-97f7-2756da10ed8b
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv6
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - fd00:1::1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2027-01-02T09:35:32Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web-v6
  namespace: shop
  uid: cb869f3f-e66c-4e9a-94a8-1f3b1c1cd478
ports:
- name: http
  port: 8080
  protocol: TCP
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  name: search
  namespace: shop
  uid: 8add9401-b6af-4bce-94ec-dc9165749206
spec: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/drain: "true"
  creationTimestamp: "2027-01-02T09:35:34Z"
  name: svcbridge-drain
  namespace: depot
  uid: d0c080fa-df64-49db-9b05-a70e85f6f427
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
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  name: worker
  uid: 4732fc33-1900-4d7a-9834-ce04fcaf2d88
spec:
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  addresses:
  - address: 10.1.100.1
    type: InternalIP
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
