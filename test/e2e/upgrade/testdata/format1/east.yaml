# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: svcbridge-reader
  namespace: svcbridge
  uid: 0cdad5e5-beb7-4b16-982b-3004bdd63fee
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: svcbridge-reader
  uid: 4214a65b-4a73-4289-8bdd-ac0ad1ab9dfd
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: svcbridge-reader
  uid: 30745ca0-602f-4cd4-afa0-9c425becd7af
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge-reader
subjects:
- kind: ServiceAccount
  name: svcbridge-reader
  namespace: svcbridge
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    kubernetes.io/service-account.name: svcbridge-reader
    kubernetes.io/service-account.uid: 0cdad5e5-beb7-4b16-982b-3004bdd63fee
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    kubernetes.io/legacy-token-last-used: "2026-12-27"
  name: svcbridge-reader-token
  namespace: svcbridge
  uid: bf40304e-85dc-4078-8ae5-20888625bf58
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    svcbridge.io/export: "true"
  name: alias
  namespace: shop
  uid: 16912a64-2c73-4442-bcb5-7a74d71c71dc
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    svcbridge.io/export: "true"
  name: db
  namespace: shop
  uid: b7b1e881-5148-4a97-8b01-aaef6f812a30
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: search
  namespace: shop
  uid: e0429567-21ac-4710-a2d2-a93bfccb4bf0
spec:
  clusterIP: 10.96.73.73
  clusterIPs:
  - 10.96.73.73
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    svcbridge.io/global: "true"
  name: stock
  namespace: shop
  uid: 2f7e6a2a-3e7c-462e-87a1-287cfacf8f1b
spec:
  clusterIP: 10.96.187.140
  clusterIPs:
  - 10.96.187.140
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    svcbridge.io/export: "true"
    team: front
  name: web
  namespace: shop
  uid: b40fd415-aa9a-449e-b958-8530f44a581c
spec:
  clusterIP: 10.96.169.10
  clusterIPs:
  - 10.96.169.10
  - fd00:96::b9fa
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: db
  name: db
  namespace: shop
  uid: 2d23f285-e70b-4f30-b17a-84626e821775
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: c59026ed-59f3-4411-b2e8-4ed8eb0163e8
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: stock
  name: stock
  namespace: shop
  uid: 069f875b-0f1d-4202-afac-1780bf0f96ce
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web
  namespace: shop
  uid: 0f6a41c4-7d36-4704-981c-549564ced943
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: web
  name: web-v6
  namespace: shop
  uid: 63e257dd-7a36-4bfc-8447-525163449e09
ports:
- name: http
  port: 8080
  protocol: TCP
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata:
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  name: search
  namespace: shop
  uid: 90366383-f8c7-490f-a3c7-8821a7a7ca90
spec: {}
