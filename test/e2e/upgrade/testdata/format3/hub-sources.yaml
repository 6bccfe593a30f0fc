# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2027-01-02T09:10:42Z"
  labels:
    svcbridge.io/export: "true"
  name: alias
  namespace: shop
  uid: 48a06028-36d0-4b82-b392-71353f904d68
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  labels:
    svcbridge.io/export: "true"
  name: balanced
  namespace: shop
  uid: e75cfb90-c3ef-4a41-9272-d4525979e656
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.138.226
  clusterIPs:
  - 10.96.138.226
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    nodePort: 30281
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  labels:
    svcbridge.io/export: "true"
  name: db
  namespace: shop
  uid: 2f6fac09-c579-4c74-bffa-619523d01d0c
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  labels:
    svcbridge.io/export: "true"
  name: on-nodes
  namespace: shop
  uid: 092b2bb6-04e7-4f03-bcfc-130f01f2dbef
spec:
  clusterIP: 10.96.200.106
  clusterIPs:
  - 10.96.200.106
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    nodePort: 30258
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  name: private
  namespace: shop
  uid: 4dedb5f0-6007-4d55-986b-63f4e798fc5c
spec:
  clusterIP: 10.96.182.76
  clusterIPs:
  - 10.96.182.76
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  labels:
    svcbridge.io/global: "true"
  name: queue
  namespace: shop
  uid: a6838d51-78c5-46cd-9bdb-6c2c7b03e6c8
spec:
  clusterIP: 10.96.35.182
  clusterIPs:
  - 10.96.35.182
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  name: search
  namespace: shop
  uid: 022714ba-b482-45b5-922b-604becff530f
spec:
  clusterIP: 10.96.35.183
  clusterIPs:
  - 10.96.35.183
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  labels:
    svcbridge.io/export: "true"
    team: front
  name: web
  namespace: shop
  uid: 52f8afdf-af8f-4e50-beda-425646b7f8ab
spec:
  clusterIP: 10.96.53.123
  clusterIPs:
  - 10.96.53.123
  - fd00:96::4bfe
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  generation: 1
  labels:
    kubernetes.io/service-name: balanced
  name: balanced
  namespace: shop
  uid: a4bfaa44-4c60-432d-8a1b-83f683c5b6b8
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  generation: 1
  labels:
    kubernetes.io/service-name: db
  name: db
  namespace: shop
  uid: 76526c98-7384-41ed-9b55-aa8ba2afd6d3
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  generation: 1
  labels:
    kubernetes.io/service-name: on-nodes
  name: on-nodes
  namespace: shop
  uid: 1c1c7ce8-2036-452d-aa61-762fc7b0f451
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  generation: 1
  labels:
    kubernetes.io/service-name: private
  name: private
  namespace: shop
  uid: 4f6b2f3a-1be3-4a0b-ae63-25840d1bc486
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  generation: 1
  labels:
    kubernetes.io/service-name: queue
  name: queue
  namespace: shop
  uid: 07864a23-6c09-480b-a40e-b17ce6c6270b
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: 637f345d-4c44-4d5a-8432-9cc06ccd36a3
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web
  namespace: shop
  uid: 8c1a29bf-b0a0-45ed-8bf8-284eb0c180d1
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
  creationTimestamp: "2027-01-02T09:10:42Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web-v6
  namespace: shop
  uid: 28e2df9e-c251-4d47-bbca-def173692c69
ports:
- name: http
  port: 8080
  protocol: TCP
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata:
  creationTimestamp: "2027-01-02T09:10:44Z"
  generation: 1
  name: search
  namespace: shop
  uid: a320b7bb-41e5-43cc-b503-34c1dd220efd
spec: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/drain: "true"
  creationTimestamp: "2027-01-02T09:10:44Z"
  name: svcbridge-drain
  namespace: depot
  uid: 1444bf0e-c832-4559-aef8-3b8277d6d3e5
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
  creationTimestamp: "2027-01-02T09:10:44Z"
  name: worker
  uid: a3cd4b40-6da6-435d-9e16-8ba255dd0cee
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
