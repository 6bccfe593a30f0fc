# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T05:19:26Z"
  name: svcbridge-remotes
  namespace: svcbridge
  uid: 3afadad1-413a-4753-b254-701f95f3f139
stringData:
  east: |
    apiVersion: v1
    clusters:
    - cluster:
        certificate-authority-data: EAST_AUTHORITY
        server: EAST_SERVER
      name: east
    contexts:
    - context:
        cluster: east
        user: svcbridge-reader-west
      name: east
    current-context: east
    kind: Config
    users:
    - name: svcbridge-reader-west
      user:
        token: EAST_TOKEN
type: Opaque
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-31T05:19:30Z"
  name: svcbridge-default
  namespace: svcbridge
  uid: fda0385e-32fb-40c6-a84c-af07b5285d89
spec:
  acquireTime: "2026-12-31T05:19:31.811263Z"
  holderIdentity: ""
  leaseDurationSeconds: 1
  leaseTransitions: 1
  renewTime: "2026-12-31T05:19:31.978113Z"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    svcbridge.io/expose: http
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 2
  labels:
    app: orders
  name: orders
  namespace: shop
  uid: 04762394-d487-4c72-b105-87e1e5667103
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: orders
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: orders
    spec:
      containers:
      - image: app.invalid/orders
        imagePullPolicy: Always
        name: orders
        ports:
        - containerPort: 8080
          protocol: TCP
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: v1
data:
  by-hand: '{"address": "by-hand", "protocol": "tcp", "ports": [8080], "targets":
    [{"selector": "app=orders"}]}'
  legacy: '{"address":"legacy","protocol":"tcp","port":80,"ports":[80],"targets":[{"name":"legacy","kind":"Service","service":"legacy"}],"origin":"annotation"}'
  orders: '{"address":"orders","protocol":"http","port":8080,"ports":[8080],"targets":[{"name":"orders","kind":"Deployment","selector":"app=orders","targetPort":8080,"targetPorts":{"8080":8080}}],"origin":"annotation"}'
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: svcbridge-services
  namespace: shop
  uid: 14f34448-1280-47a1-8488-2d723111b814
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/registry-format: "1"
    svcbridge.io/registry-tags: '["zone=a"]'
    svcbridge.io/registry-token: DRL5T7QTFYH7PI76QUID77TJ2Z
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    serviceAddress: 10.4.0.1
    serviceId: 10.4.0.1-8443
    serviceName: billing
    servicePort: "8443"
    zone: a
  name: billing-10-4-0-1-8443-e12e1f71d19a1aae
  namespace: shop
  uid: b2ae3f97-6f5d-4851-944d-86296838e4ba
spec:
  acquireTime: "2026-12-31T05:19:29.185368Z"
  holderIdentity: 10.4.0.1-8443
  leaseDurationSeconds: 3600
  renewTime: "2026-12-31T05:19:29.185368Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/registry-format: "1"
    svcbridge.io/registry-tags: '[]'
    svcbridge.io/registry-token: D6A3WPXU36LFIGTZNECPS324LO
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    serviceAddress: 10.4.1.1
    serviceId: 10.4.1.1-8443
    serviceName: ledger
    servicePort: "8443"
  name: ledger
  namespace: shop
  uid: 4143563f-2b2e-4f6c-b83e-87eb5da015c7
spec:
  acquireTime: "2026-12-31T05:19:29.239591Z"
  holderIdentity: 10.4.1.1-8443
  leaseDurationSeconds: 3600
  renewTime: "2026-12-31T05:19:29.239591Z"
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: east/shop/alias
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: alias-east
  namespace: shop
  uid: 48e21559-3f72-42db-aac7-a8cd9233a92a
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
  annotations:
    svcbridge.io/origin: local/shop/billing
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: billing
  namespace: shop
  uid: 82ba35e0-8a05-4c68-ac66-786c5a0fc98d
spec:
  clusterIP: 10.96.116.225
  clusterIPs:
  - 10.96.116.225
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: default
    port: 8443
    protocol: TCP
    targetPort: 8443
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/shop/by-hand
    svcbridge.io/owned-labels: svcbridge.io/export
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: by-hand
  namespace: shop
  uid: 8488885d-e91b-4c48-9972-81f505c60b0a
spec:
  clusterIP: 10.96.5.188
  clusterIPs:
  - 10.96.5.188
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-8080
    port: 8080
    protocol: TCP
    targetPort: 8080
  selector:
    app: orders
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
    split: "true"
  name: cart
  namespace: shop
  uid: 3783cdd5-f8c6-4d03-a21e-f943132b9385
spec:
  clusterIP: 10.96.187.126
  clusterIPs:
  - 10.96.187.126
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: cart
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/shop/cart
    svcbridge.io/owned-annotations: svcbridge.io/surrogate-tag
    svcbridge.io/owned-labels: split,surrogatesvc.nect.com/label,surrogatesvc.nect.com/origin,surrogatesvc.nect.com/value
    svcbridge.io/surrogate-tag: split
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "245"
    surrogatesvc.nect.com/value: canary
    svcbridge.io/controller: surrogate
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: cart-canary
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: cart
    uid: 3783cdd5-f8c6-4d03-a21e-f943132b9385
  uid: 60c58be1-d6a9-411c-baba-e3bb4e55c96b
spec:
  clusterIP: 10.96.134.52
  clusterIPs:
  - 10.96.134.52
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: cart
    track: canary
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/shop/cart
    svcbridge.io/owned-annotations: svcbridge.io/surrogate-state,svcbridge.io/surrogate-tag
    svcbridge.io/owned-labels: split,surrogatesvc.nect.com/fallback-for,surrogatesvc.nect.com/label,surrogatesvc.nect.com/origin,surrogatesvc.nect.com/value
    svcbridge.io/surrogate-state: fallback
    svcbridge.io/surrogate-tag: split
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/fallback-for: cart-canary
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "245"
    surrogatesvc.nect.com/value: canary
    svcbridge.io/controller: surrogate
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: cart-canary-fb
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: cart
    uid: 3783cdd5-f8c6-4d03-a21e-f943132b9385
  uid: d74556b0-d6c5-443a-9685-c1f71b20221f
spec:
  clusterIP: 10.96.80.162
  clusterIPs:
  - 10.96.80.162
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: cart
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/shop/cart
    svcbridge.io/owned-annotations: svcbridge.io/surrogate-tag
    svcbridge.io/owned-labels: split,surrogatesvc.nect.com/label,surrogatesvc.nect.com/origin,surrogatesvc.nect.com/value
    svcbridge.io/surrogate-tag: split
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "245"
    surrogatesvc.nect.com/value: stable
    svcbridge.io/controller: surrogate
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: cart-stable
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: cart
    uid: 3783cdd5-f8c6-4d03-a21e-f943132b9385
  uid: 4c449c9e-bfab-4786-b32b-4bd5305cf355
spec:
  clusterIP: 10.96.248.71
  clusterIPs:
  - 10.96.248.71
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: cart
    track: stable
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/shop/cart
    svcbridge.io/owned-annotations: svcbridge.io/surrogate-state,svcbridge.io/surrogate-tag
    svcbridge.io/owned-labels: split,surrogatesvc.nect.com/fallback-for,surrogatesvc.nect.com/label,surrogatesvc.nect.com/origin,surrogatesvc.nect.com/value
    svcbridge.io/surrogate-state: subset
    svcbridge.io/surrogate-tag: split
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/fallback-for: cart-stable
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "245"
    surrogatesvc.nect.com/value: stable
    svcbridge.io/controller: surrogate
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: cart-stable-fb
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: cart
    uid: 3783cdd5-f8c6-4d03-a21e-f943132b9385
  uid: 37f671e0-d9ab-4dec-b395-21899382bd11
spec:
  clusterIP: 10.96.214.143
  clusterIPs:
  - 10.96.214.143
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: cart
    track: stable
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: east/shop/db
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: db-east
  namespace: shop
  uid: 9ccde8ae-732e-4600-84af-54715dcea81d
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
  annotations:
    svcbridge.io/remote-endpoints: active
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: feed
  namespace: shop
  uid: 9d754dbc-4cb6-478e-baa4-189febabd658
spec:
  clusterIP: 10.96.69.72
  clusterIPs:
  - 10.96.69.72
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-31T05:19:29Z","labelled":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}}}'
    svcbridge.io/origin: local/shop/feed
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: feed-global
  namespace: shop
  uid: 404537fb-ee00-4d82-9284-0166dbd4ca3b
spec:
  clusterIP: 10.96.225.183
  clusterIPs:
  - 10.96.225.183
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/remote-endpoints: standby
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: front
  namespace: shop
  uid: 4514198d-66b5-43d0-bda6-49ad880b02d7
spec:
  clusterIP: 10.96.230.136
  clusterIPs:
  - 10.96.230.136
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-31T05:19:29Z","labelled":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}}}'
    svcbridge.io/origin: local/shop/front
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: front-global
  namespace: shop
  uid: 2f6b0967-3e8a-4d75-b1ad-3cda8b786ad9
spec:
  clusterIP: 10.96.239.149
  clusterIPs:
  - 10.96.239.149
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-0
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-0-east
  namespace: shop
  uid: 87aa1306-bb5c-46d5-a8e3-49775a2d4dc9
spec:
  clusterIP: 10.96.179.53
  clusterIPs:
  - 10.96.179.53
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
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-1
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-1-east
  namespace: shop
  uid: bacce9d3-7de3-4ca8-8b42-df150d0c8b0c
spec:
  clusterIP: 10.96.113.178
  clusterIPs:
  - 10.96.113.178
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
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-2
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-2-east
  namespace: shop
  uid: 2df476b4-f366-4122-9d5d-43bdf099dbe0
spec:
  clusterIP: 10.96.44.20
  clusterIPs:
  - 10.96.44.20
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
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-3
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-3-east
  namespace: shop
  uid: 60fe3ed8-c0ed-4b9c-b2dd-1d1a182f495a
spec:
  clusterIP: 10.96.224.216
  clusterIPs:
  - 10.96.224.216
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
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-4
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-4-east
  namespace: shop
  uid: f7d18d37-6a95-4e76-92e4-0550b1873d97
spec:
  clusterIP: 10.96.210.40
  clusterIPs:
  - 10.96.210.40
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
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/held-since: "2026-12-31T05:19:32Z"
    svcbridge.io/origin: east/shop/held-5
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-5-east
  namespace: shop
  uid: 2584d54c-3e5e-4811-b37d-4ce9a61181d3
spec:
  clusterIP: 10.96.248.39
  clusterIPs:
  - 10.96.248.39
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
    svcbridge.io/origin: local/shop/ledger
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: ledger
  namespace: shop
  uid: fc05f43a-a9ff-4c5c-b527-d43404a2c31e
spec:
  clusterIP: 10.96.14.241
  clusterIPs:
  - 10.96.14.241
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: default
    port: 8443
    protocol: TCP
    targetPort: 8443
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/expose: tcp
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: legacy
  namespace: shop
  uid: 8f898a4d-2648-4955-bf5f-7d6087e008cd
spec:
  clusterIP: 10.96.81.190
  clusterIPs:
  - 10.96.81.190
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
    svcbridge.io/definition: '{"address":"legacy","protocol":"tcp","port":80,"ports":[80],"targets":[{"name":"legacy","kind":"Service","service":"legacy"}],"origin":"annotation"}'
    svcbridge.io/export-as: legacy
    svcbridge.io/origin: local/shop/legacy
    svcbridge.io/owned-annotations: svcbridge.io/definition,svcbridge.io/export-as
    svcbridge.io/owned-labels: svcbridge.io/export
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: legacy-exposed
  namespace: shop
  uid: 56f2c9c7-397e-4790-a5a0-f33be7cd6193
spec:
  clusterIP: 10.96.157.205
  clusterIPs:
  - 10.96.157.205
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-80
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"orders","protocol":"http","port":8080,"ports":[8080],"targets":[{"name":"orders","kind":"Deployment","selector":"app=orders","targetPort":8080,"targetPorts":{"8080":8080}}],"origin":"annotation"}'
    svcbridge.io/origin: local/shop/orders
    svcbridge.io/owned-annotations: svcbridge.io/definition
    svcbridge.io/owned-labels: svcbridge.io/export
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: orders
  namespace: shop
  uid: ea8609f0-a517-4e40-ab90-85f28a1d536a
spec:
  clusterIP: 10.96.40.10
  clusterIPs:
  - 10.96.40.10
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: http
    name: port-8080
    port: 8080
    protocol: TCP
    targetPort: 8080
  selector:
    app: orders
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/hosts: partner.example
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: partner
  namespace: shop
  uid: 7d6181bf-adb5-4d7e-b8da-b1ffe708af98
spec:
  clusterIP: 10.96.90.43
  clusterIPs:
  - 10.96.90.43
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
    consul.hashicorp.com/service-sync: "false"
    svcbridge.io/origin: consul/pay_ments
    svcbridge.io/owned-annotations: consul.hashicorp.com/service-sync
    svcbridge.io/owned-labels: consul
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    consul: "true"
    svcbridge.io/controller: consul
    svcbridge.io/instance: default
    svcbridge.io/source: consul
  name: pay-ments
  namespace: shop
  uid: a1c4694f-a07f-47b1-958f-c197b9ef353c
spec:
  clusterIP: 10.96.103.87
  clusterIPs:
  - 10.96.103.87
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: default
    port: 8443
    protocol: TCP
    targetPort: 8443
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
  name: queue
  namespace: shop
  uid: 0b32ad0f-4e01-44f5-a287-875790b9aa60
spec:
  clusterIP: 10.96.165.173
  clusterIPs:
  - 10.96.165.173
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-31T05:19:29Z","labelled":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"},"west":{"created":"2026-12-31T05:19:29Z","labelled":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}}}'
    svcbridge.io/origin: local/shop/queue
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: queue-global
  namespace: shop
  uid: af7ba568-d2b4-42b8-9f2e-fa32cd41e0d3
spec:
  clusterIP: 10.96.179.135
  clusterIPs:
  - 10.96.179.135
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2026-12-31T05:19:28Z"
  name: search
  namespace: shop
  uid: c816d37c-bfae-4070-8110-ad7c093e7617
spec:
  clusterIP: 10.96.79.223
  clusterIPs:
  - 10.96.79.223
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-31T05:19:28Z","exported":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"},"west":{"created":"2026-12-31T05:19:29Z","exported":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}}}'
    svcbridge.io/origin: local/shop/search
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search-global
  namespace: shop
  uid: 40e52da9-d72b-47ae-a1d1-c6e1140506e4
spec:
  clusterIP: 10.96.3.237
  clusterIPs:
  - 10.96.3.237
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    consul.hashicorp.com/service-sync: "true"
  creationTimestamp: "2026-12-31T05:19:29Z"
  name: shipping
  namespace: shop
  uid: c5530c5d-c945-46eb-9818-fb34dac3eb76
spec:
  clusterIP: 10.96.17.141
  clusterIPs:
  - 10.96.17.141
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
  creationTimestamp: "2026-12-31T05:19:29Z"
  labels:
    svcbridge.io/global: "true"
  name: stock
  namespace: shop
  uid: 43230ed5-f2be-4e4f-8f83-9624b9cbae11
spec:
  clusterIP: 10.96.55.136
  clusterIPs:
  - 10.96.55.136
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-31T05:19:28Z","labelled":true,"wishes":{"failover":"east,west"},"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"},"west":{"created":"2026-12-31T05:19:29Z","labelled":true,"wishes":{"failover":"east,west"},"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}},"policy":{"order":["east","west"],"minReady":1}}'
    svcbridge.io/origin: local/shop/stock
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: stock-global
  namespace: shop
  uid: 415dbf24-564e-4b69-b237-e19a48aac624
spec:
  clusterIP: 10.96.28.70
  clusterIPs:
  - 10.96.28.70
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 80
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: east/shop/web
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc,team
  creationTimestamp: "2026-12-31T05:19:30Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
    team: front
  name: web-east
  namespace: shop
  uid: 40c7dcfa-7e0b-4a7e-a3cb-5179a7d92ee0
spec:
  clusterIP: 10.96.232.144
  clusterIPs:
  - 10.96.232.144
  - fd00:96::4b93
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: PreferDualStack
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
  - 10.4.0.1
  conditions:
    ready: true
    serving: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/billing
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: billing
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: billing-3fabe340d3
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: billing
    uid: 82ba35e0-8a05-4c68-ac66-786c5a0fc98d
  uid: a69fae36-12e8-45bd-b701-278bb3aabe7b
ports:
- name: default
  port: 8443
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
  annotations:
    svcbridge.io/origin: east/shop/db
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: db-east
    service.kubernetes.io/headless: ""
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: db-east-7516fc4ff2
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: db-east
    uid: 9ccde8ae-732e-4600-84af-54715dcea81d
  uid: f7d883f3-cfc0-48be-b7da-2e8da023c8e1
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.8.2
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
  uid: 46522f77-1d9d-42a9-9d8c-d9bf2553b03b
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
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/feed
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster,svcbridge.io/attached
    svcbridge.io/source-slice: '{"id":"east/shop/feed","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: feed
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/attached: "true"
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: feed-eaacd70f90
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: feed
    uid: 9d754dbc-4cb6-478e-baa4-189febabd658
  uid: d1c64a85-8821-4b40-9d01-65d0be26a46f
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
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/feed
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/feed","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: feed-global
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: feed-global-1fed91f820
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: feed-global
    uid: 404537fb-ee00-4d82-9284-0166dbd4ca3b
  uid: 97079ed8-9a59-4ff6-a673-7511708573c7
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.8.1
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
  uid: 8ca4b281-58ad-4f82-aef1-b05c6edb37c3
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
    ready: false
    serving: true
    terminating: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/front
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster,svcbridge.io/attached
    svcbridge.io/source-slice: '{"id":"east/shop/front","ports":[{"name":"http","protocol":"TCP","port":8080}],"terminating":true,"inPlace":{"policy":{"order":["west","*"],"minReady":1}}}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: front
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/attached: "true"
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: front-f3219956a8
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: front
    uid: 4514198d-66b5-43d0-bda6-49ad880b02d7
  uid: 010c289e-899d-459d-a8b9-d3be7e3a16c6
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
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/front
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/front","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: front-global
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: front-global-44181c861f
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: front-global
    uid: 2f6b0967-3e8a-4d75-b1ad-3cda8b786ad9
  uid: c4141de2-dfef-4a71-adfd-85c220facf64
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-0
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-0-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-0-east-7eb2a76058
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-0-east
    uid: 87aa1306-bb5c-46d5-a8e3-49775a2d4dc9
  uid: ddc9bdcd-721a-4657-99cd-849121df77bc
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-1
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-1-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-1-east-67e2464d02
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-1-east
    uid: bacce9d3-7de3-4ca8-8b42-df150d0c8b0c
  uid: 791e2e54-9b2f-41f9-b736-07285b6aac28
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-2
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-2-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-2-east-564b33a354
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-2-east
    uid: 2df476b4-f366-4122-9d5d-43bdf099dbe0
  uid: 5c5714ed-2ef9-4665-a216-fec20969c84a
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-3
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-3-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-3-east-001130fe69
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-3-east
    uid: 60fe3ed8-c0ed-4b9c-b2dd-1d1a182f495a
  uid: 5490ae6d-ef11-44c1-b759-95b3bbe60eff
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-4
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-4-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-4-east-d3432853fd
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-4-east
    uid: f7d18d37-6a95-4e76-92e4-0550b1873d97
  uid: 993bb298-7714-4a46-8749-6cdc0a0d74ba
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.1.9.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: east/shop/held-5
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: held-5-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-5-east-19e701f4aa
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: held-5-east
    uid: 2584d54c-3e5e-4811-b37d-4ce9a61181d3
  uid: 2b50f08a-6988-4fb2-80c0-3e0ef7f42c0b
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.4.1.1
  conditions:
    ready: true
    serving: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/ledger
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: ledger
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: ledger-d9a5cdec8d
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: ledger
    uid: fc05f43a-a9ff-4c5c-b527-d43404a2c31e
  uid: 58ad70ff-b03a-462b-8174-586ae8fe93a8
ports:
- name: default
  port: 8443
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.7.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: legacy
  name: legacy
  namespace: shop
  uid: d827ffc7-9c45-4740-aacc-9dbf0e52e70c
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.7.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/legacy
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: legacy-exposed
    svcbridge.io/controller: expose
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: legacy-exposed-19c46eda4a
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: legacy-exposed
    uid: 56f2c9c7-397e-4790-a5a0-f33be7cd6193
  uid: 1cd833c1-352e-4ee7-9c66-3f4a0447fac6
ports:
- appProtocol: tcp
  name: port-80
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.5.0.1
  conditions:
    ready: true
    serving: true
    terminating: false
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/partner
    svcbridge.io/owned-annotations: svcbridge.io/resolved
    svcbridge.io/owned-labels: svcbridge.io/attached
    svcbridge.io/resolved: '{"partner.example":["10.5.0.1"]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: partner
    svcbridge.io/attached: "true"
    svcbridge.io/controller: external
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: partner-a7fd820a97
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: partner
    uid: 7d6181bf-adb5-4d7e-b8da-b1ffe708af98
  uid: 64207072-22c5-4784-83af-8c74e28d589b
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.3.0.1
  conditions:
    ready: true
    serving: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: consul/pay_ments
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: pay-ments
    svcbridge.io/controller: consul
    svcbridge.io/instance: default
    svcbridge.io/source: consul
  name: pay-ments-bcc0051850
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: pay-ments
    uid: a1c4694f-a07f-47b1-958f-c197b9ef353c
  uid: 2ff268ff-a13b-47bb-a741-08896680e142
ports:
- name: default
  port: 8443
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.8.3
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
  uid: b1b0fbaf-3cd9-40ac-91cb-2e51e3d6a450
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
    ready: false
    serving: true
    terminating: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/drained: done
    svcbridge.io/origin: local/shop/queue
    svcbridge.io/owned-annotations: svcbridge.io/drained,svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/queue","ports":[{"name":"http","protocol":"TCP","port":8080}],"terminating":true}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: queue-global
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: queue-global-30316e745f
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: queue-global
    uid: af7ba568-d2b4-42b8-9f2e-fa32cd41e0d3
  uid: 98628e68-1be3-410a-9eee-966a06dd5af2
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.8.3
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/queue
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"west/shop/queue","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: queue-global
    multicluster.kubernetes.io/source-cluster: west
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: queue-global-3fb497f5cb
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: queue-global
    uid: af7ba568-d2b4-42b8-9f2e-fa32cd41e0d3
  uid: 7ed729f5-0676-4a00-bd62-a5d8e334b48b
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.2.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: 194a60e1-a66b-4ce8-a92d-f12467622a3e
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
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/search
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/service-name,multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/search","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: search-global
    multicluster.kubernetes.io/service-name: search
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search-global-6e79ec309b
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: search-global
    uid: 40e52da9-d72b-47ae-a1d1-c6e1140506e4
  uid: 39804af3-949b-413e-aa6a-a8aa203df336
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.2.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/search
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/service-name,multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"west/shop/search","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: search-global
    multicluster.kubernetes.io/service-name: search
    multicluster.kubernetes.io/source-cluster: west
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search-global-f258d6efbc
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: search-global
    uid: 40e52da9-d72b-47ae-a1d1-c6e1140506e4
  uid: 506a5b3c-d2fb-4b2d-ada2-1d6c4d41c7cd
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.8.4
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: shipping
  name: shipping
  namespace: shop
  uid: c896f071-ee80-4f5f-8d04-c188af22372d
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 10.2.3.1
  conditions:
    ready: true
kind: EndpointSlice
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  labels:
    kubernetes.io/service-name: stock
  name: stock
  namespace: shop
  uid: afd0b7b6-2eeb-4477-b35f-f83c14f7844c
ports:
- name: http
  port: 8080
  protocol: TCP
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints: null
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: local/shop/stock
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"west/shop/stock","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: stock-global
    multicluster.kubernetes.io/source-cluster: west
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: stock-global-239028691c
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: stock-global
    uid: 415dbf24-564e-4b69-b237-e19a48aac624
  uid: 4e41e20b-4a50-4021-9eb1-0e002f07db03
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
  annotations:
    svcbridge.io/cluster-id: EAST_ID
    svcbridge.io/origin: local/shop/stock
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/stock","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: stock-global
    multicluster.kubernetes.io/source-cluster: east
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: stock-global-739723acb9
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: stock-global
    uid: 415dbf24-564e-4b69-b237-e19a48aac624
  uid: fdfc6da9-3c98-4734-ad56-474ef58dd8cd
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
  annotations:
    svcbridge.io/origin: east/shop/web
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: web-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: web-east-32d35d14a7
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: web-east
    uid: 40c7dcfa-7e0b-4a7e-a3cb-5179a7d92ee0
  uid: 4dd06038-a1db-4b94-ba1f-b85758bab6c8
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
  annotations:
    svcbridge.io/origin: east/shop/web
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    endpointslice.kubernetes.io/managed-by: svcbridge.io
    kubernetes.io/service-name: web-east
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: web-east-b6c8877aab
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: Service
    name: web-east
    uid: 40c7dcfa-7e0b-4a7e-a3cb-5179a7d92ee0
  uid: dedebc50-09c7-4128-a779-0dab2dc59c7e
ports:
- name: http
  port: 8080
  protocol: TCP
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata:
  creationTimestamp: "2026-12-31T05:19:29Z"
  generation: 1
  name: search
  namespace: shop
  uid: 3dafdcd9-e7e7-49eb-b094-bfe3ea097edf
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-31T05:19:30Z"
    message: the Service can be exported
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-31T05:19:30Z"
    message: other clusters can import the Service
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T05:19:30Z"
    message: no other cluster disagrees
    observedGeneration: 1
    reason: NoConflicts
    status: "False"
    type: Conflict
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceImport
metadata:
  annotations:
    svcbridge.io/origin: local/shop/search
  creationTimestamp: "2026-12-31T05:19:30Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search
  namespace: shop
  uid: 2498b973-cdba-4ee6-9731-8bbf75c64f59
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ips:
  - 10.96.3.237
  ports:
  - name: http
    port: 80
    protocol: TCP
  sessionAffinity: None
  type: ClusterSetIP
status:
  clusters:
  - cluster: east
  - cluster: west
  conditions:
  - lastTransitionTime: "2026-12-31T05:19:30Z"
    message: the merged Service exists
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  endpointSliceObjects: Present
