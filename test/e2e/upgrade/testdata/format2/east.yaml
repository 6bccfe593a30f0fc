# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  labels:
    svcbridge.io/reader: west
  name: svcbridge-reader-west
  namespace: svcbridge
  uid: 946536c9-c671-4bb7-946a-b024adefcd3b
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  name: svcbridge-reader
  uid: f1564ea1-f2a5-4642-8e49-6ce009b6e10f
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - serviceexports
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  labels:
    svcbridge.io/reader: west
  name: svcbridge-reader-west
  uid: 8da98688-4d08-4321-97b8-f29231d43e99
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-reader
subjects:
- kind: ServiceAccount
  name: svcbridge-reader-west
  namespace: svcbridge
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    kubernetes.io/service-account.name: svcbridge-reader-west
    kubernetes.io/service-account.uid: 946536c9-c671-4bb7-946a-b024adefcd3b
  creationTimestamp: "2026-12-31T05:19:26Z"
  generateName: svcbridge-reader-west-token-
  labels:
    kubernetes.io/legacy-token-last-used: "2026-12-31"
    svcbridge.io/link: 25fe7f3d770c6847
    svcbridge.io/reader: west
    svcbridge.io/remote: east
  name: svcbridge-reader-west-token-96hbd
  namespace: svcbridge
  uid: 534f28d8-9463-49bb-962b-698f1832b69e
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  labels:
    svcbridge.io/export: "true"
  name: alias
  namespace: shop
  uid: 9204e699-24d6-4a4f-9c36-beb660a74042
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  labels:
    svcbridge.io/export: "true"
  name: db
  namespace: shop
  uid: 81f17739-fe15-451e-8a9c-bf406b571ad3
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
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    svcbridge.io/global: "true"
  name: feed
  namespace: shop
  uid: b3d4ea0d-6479-4e7f-b7a3-5b17b619f86b
spec:
  clusterIP: 10.96.192.35
  clusterIPs:
  - 10.96.192.35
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
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    svcbridge.io/global: "true"
  name: front
  namespace: shop
  uid: 75c7969b-88af-4cc4-ad21-a49fadd398f9
spec:
  clusterIP: 10.96.71.89
  clusterIPs:
  - 10.96.71.89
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
  annotations:
    svcbridge.io/drain: "true"
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    svcbridge.io/global: "true"
  name: queue
  namespace: shop
  uid: 6c9a8cc7-b29f-41e4-a875-907c996ff62a
spec:
  clusterIP: 10.96.45.167
  clusterIPs:
  - 10.96.45.167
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  name: search
  namespace: shop
  uid: 76cf872a-dcea-424d-aa59-0ede9f88736e
spec:
  clusterIP: 10.96.63.89
  clusterIPs:
  - 10.96.63.89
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
  annotations:
    svcbridge.io/failover: east,west
  creationTimestamp: "2026-12-31T05:19:28Z"
  labels:
    svcbridge.io/global: "true"
  name: stock
  namespace: shop
  uid: 77bdb7f4-8c35-4b27-a21e-44469a9dfbd9
spec:
  clusterIP: 10.96.254.126
  clusterIPs:
  - 10.96.254.126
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  labels:
    svcbridge.io/export: "true"
    team: front
  name: web
  namespace: shop
  uid: b7bb3a3d-2a2a-48e6-b7ef-0f7beda08bb9
spec:
  clusterIP: 10.96.251.141
  clusterIPs:
  - 10.96.251.141
  - fd00:96::1bc3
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
  - 10.1.1.1
  conditions:
    ready: true
  hostname: db-0
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  generation: 1
  labels:
    kubernetes.io/service-name: db
  name: db
  namespace: shop
  uid: f243f466-81b6-477b-97d8-688fd47b5fb5
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.8.2
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: feed
  name: feed
  namespace: shop
  uid: 2beced9d-a9cd-4da7-93de-e26fd91ba1a5
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.8.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: front
  name: front
  namespace: shop
  uid: e53e4f55-9660-41a0-a830-656680272fbb
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.8.3
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: queue
  name: queue
  namespace: shop
  uid: 1be2e516-73e0-4ceb-bde9-888bc8fa1722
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: 29eb261a-6bea-470e-bc8e-0927d2a7c02f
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
  creationTimestamp: "2026-12-31T05:19:28Z"
  generation: 1
  labels:
    kubernetes.io/service-name: stock
  name: stock
  namespace: shop
  uid: e79c0576-54cf-4b0f-8863-0aa4d5a0508c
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web
  namespace: shop
  uid: 3495fb47-61d0-4bdd-a5bd-0f9c30337075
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
  creationTimestamp: "2026-12-31T05:19:26Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web-v6
  namespace: shop
  uid: 0969dbd3-b701-4083-b836-95e6ac70e663
ports:
- name: http
  port: 8080
  protocol: TCP
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata:
  creationTimestamp: "2026-12-31T05:19:28Z"
  generation: 1
  name: search
  namespace: shop
  uid: 5462fba5-3f9a-42a4-b9b7-aac32a15b76e
spec: {}
