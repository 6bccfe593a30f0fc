# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
kind: Secret
metadata:
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: svcbridge-remotes
  namespace: svcbridge
  uid: ad528191-612a-4311-a516-22532d9ed8f7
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
        user: east
      name: east
    current-context: east
    kind: Config
    users:
    - name: east
      user:
        token: EAST_TOKEN
type: Opaque
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-27T05:43:01Z"
  name: svcbridge-default
  namespace: svcbridge
  uid: 4c37e789-9fbe-4734-9d84-663c5fcdc7da
spec:
  acquireTime: "2026-12-27T05:43:03.298232Z"
  holderIdentity: ""
  leaseDurationSeconds: 1
  leaseTransitions: 1
  renewTime: "2026-12-27T05:43:03.354067Z"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    svcbridge.io/expose: http
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 2
  labels:
    app: orders
  name: orders
  namespace: shop
  uid: 6b58724b-c15e-4676-99de-82cd54c2164f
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
  creationTimestamp: "2026-12-27T05:43:00Z"
  name: svcbridge-services
  namespace: shop
  uid: 60e361c8-7a16-4458-b053-a80b5293648a
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/registry-format: "1"
    svcbridge.io/registry-tags: '["zone=a"]'
    svcbridge.io/registry-token: HHDYNA5JSZ24D6KQVTLBB7S7WE
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    serviceAddress: 10.4.0.1
    serviceId: 10.4.0.1-8443
    serviceName: billing
    servicePort: "8443"
    zone: a
  name: billing-10-4-0-1-8443-e12e1f71d19a1aae
  namespace: shop
  uid: ad50cc19-f88c-474a-8667-a300c18abbf9
spec:
  acquireTime: "2026-12-27T05:42:59.758610Z"
  holderIdentity: 10.4.0.1-8443
  leaseDurationSeconds: 3600
  renewTime: "2026-12-27T05:42:59.758610Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/registry-format: "1"
    svcbridge.io/registry-tags: '[]'
    svcbridge.io/registry-token: J6Q5PTUOCRYRHDGV6F4EHNONGN
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    serviceAddress: 10.4.1.1
    serviceId: 10.4.1.1-8443
    serviceName: ledger
    servicePort: "8443"
  name: ledger
  namespace: shop
  uid: ef936343-10f4-4d31-9fe4-7df71266e34e
spec:
  acquireTime: "2026-12-27T05:42:59.724104Z"
  holderIdentity: 10.4.1.1-8443
  leaseDurationSeconds: 3600
  renewTime: "2026-12-27T05:42:59.724104Z"
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: east/shop/alias
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: alias-east
  namespace: shop
  uid: 3f6b6063-0a32-4988-8d31-74cf29ea4d29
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: billing
  namespace: shop
  uid: 8287ea09-3f4a-47af-a983-710ce3e71833
spec:
  clusterIP: 10.96.38.245
  clusterIPs:
  - 10.96.38.245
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: by-hand
  namespace: shop
  uid: 17ba51a1-f7a4-4620-85c0-ea8129517407
spec:
  clusterIP: 10.96.66.24
  clusterIPs:
  - 10.96.66.24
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    split: "true"
  name: cart
  namespace: shop
  uid: b6b49652-a1fd-4a5b-bac3-0737709afbe0
spec:
  clusterIP: 10.96.36.27
  clusterIPs:
  - 10.96.36.27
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "236"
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
    uid: b6b49652-a1fd-4a5b-bac3-0737709afbe0
  uid: 103184e5-2d46-49a9-93f8-0cba21bceb55
spec:
  clusterIP: 10.96.143.119
  clusterIPs:
  - 10.96.143.119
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/fallback-for: cart-canary
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "236"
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
    uid: b6b49652-a1fd-4a5b-bac3-0737709afbe0
  uid: baff1f35-107a-40c5-9cdd-da5c91deb239
spec:
  clusterIP: 10.96.197.45
  clusterIPs:
  - 10.96.197.45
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "236"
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
    uid: b6b49652-a1fd-4a5b-bac3-0737709afbe0
  uid: b19b1f2e-2e19-43e9-a551-900afdf358fd
spec:
  clusterIP: 10.96.212.74
  clusterIPs:
  - 10.96.212.74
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    split: "true"
    surrogatesvc.nect.com/fallback-for: cart-stable
    surrogatesvc.nect.com/label: track
    surrogatesvc.nect.com/origin: cart
    surrogatesvc.nect.com/origin-resource-version: "236"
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
    uid: b6b49652-a1fd-4a5b-bac3-0737709afbe0
  uid: 2bb3ab23-04fa-418c-b7ac-d3b6257958cc
spec:
  clusterIP: 10.96.110.107
  clusterIPs:
  - 10.96.110.107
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
    svcbridge.io/origin: east/shop/db
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: db-east
  namespace: shop
  uid: a1f156d3-ddbc-4a3a-80f7-dfe88b5b15bc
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-0
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-0-east
  namespace: shop
  uid: 3d429302-50b1-42b3-a482-f709029a5e89
spec:
  clusterIP: 10.96.141.213
  clusterIPs:
  - 10.96.141.213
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-1
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-1-east
  namespace: shop
  uid: 49f968cc-fe76-423b-918d-470eaf489d34
spec:
  clusterIP: 10.96.118.219
  clusterIPs:
  - 10.96.118.219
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-2
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-2-east
  namespace: shop
  uid: bd0c33e7-dd9d-40d5-b3ee-fc8726dc691d
spec:
  clusterIP: 10.96.237.114
  clusterIPs:
  - 10.96.237.114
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-3
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-3-east
  namespace: shop
  uid: cde03495-47ef-4d75-92dd-a9963a134e1e
spec:
  clusterIP: 10.96.122.205
  clusterIPs:
  - 10.96.122.205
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-4
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-4-east
  namespace: shop
  uid: 3bc56e91-a9bc-442a-91d7-82f589bd98b9
spec:
  clusterIP: 10.96.171.120
  clusterIPs:
  - 10.96.171.120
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
    svcbridge.io/held-since: "2026-12-27T05:43:03Z"
    svcbridge.io/origin: east/shop/held-5
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    mirror-svc-prefix-sync: east
    mirrored-svc: "true"
    svcbridge.io/controller: mirror
    svcbridge.io/instance: default
    svcbridge.io/source: east
  name: held-5-east
  namespace: shop
  uid: af7a9b89-e7a7-4ffe-bac7-d77e9fb9dec7
spec:
  clusterIP: 10.96.168.58
  clusterIPs:
  - 10.96.168.58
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: lease
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: ledger
  namespace: shop
  uid: 4ca32565-2c4b-4dc8-b861-81b4e58fdfdb
spec:
  clusterIP: 10.96.115.153
  clusterIPs:
  - 10.96.115.153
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: legacy
  namespace: shop
  uid: 3dfb7fab-d0b7-469c-8ff2-d7ef2a144550
spec:
  clusterIP: 10.96.243.72
  clusterIPs:
  - 10.96.243.72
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: legacy-exposed
  namespace: shop
  uid: eefe5a0b-df69-41b2-a18f-6a6f4563778c
spec:
  clusterIP: 10.96.89.149
  clusterIPs:
  - 10.96.89.149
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: orders
  namespace: shop
  uid: 05771329-a910-4003-b5e3-6c5b2573c67e
spec:
  clusterIP: 10.96.32.112
  clusterIPs:
  - 10.96.32.112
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
    consul.hashicorp.com/service-sync: "false"
    svcbridge.io/origin: consul/pay_ments
    svcbridge.io/owned-annotations: consul.hashicorp.com/service-sync
    svcbridge.io/owned-labels: consul
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    consul: "true"
    svcbridge.io/controller: consul
    svcbridge.io/instance: default
    svcbridge.io/source: consul
  name: pay-ments
  namespace: shop
  uid: 59dc57ef-6bae-48b9-8f06-912719b0179f
spec:
  clusterIP: 10.96.171.59
  clusterIPs:
  - 10.96.171.59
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  name: search
  namespace: shop
  uid: fa895bb5-7bb4-4def-aff9-83ff1e0bb5e7
spec:
  clusterIP: 10.96.25.31
  clusterIPs:
  - 10.96.25.31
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-27T05:42:59Z","exported":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"},"west":{"created":"2026-12-27T05:42:59Z","exported":true,"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}}}'
    svcbridge.io/origin: local/shop/search
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search-global
  namespace: shop
  uid: c701bd4a-b613-4a00-a7ec-d06af4a40c25
spec:
  clusterIP: 10.96.5.83
  clusterIPs:
  - 10.96.5.83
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
    svcbridge.io/failover: east,west
  creationTimestamp: "2026-12-27T05:42:59Z"
  labels:
    svcbridge.io/global: "true"
  name: stock
  namespace: shop
  uid: 23161f91-3678-4d15-955a-1924988ab798
spec:
  clusterIP: 10.96.44.78
  clusterIPs:
  - 10.96.44.78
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
    svcbridge.io/clusterset: '{"members":{"east":{"created":"2026-12-27T05:42:59Z","labelled":true,"wishes":{"failover":"east,west"},"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"},"west":{"created":"2026-12-27T05:42:59Z","labelled":true,"wishes":{"failover":"east,west"},"ports":[{"name":"http","protocol":"TCP","port":80}],"families":["IPv4"],"trafficPolicy":"Cluster"}},"policy":{"order":["east","west"],"minReady":1}}'
    svcbridge.io/origin: local/shop/stock
    svcbridge.io/owned-annotations: svcbridge.io/clusterset
  creationTimestamp: "2026-12-27T05:43:01Z"
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: stock-global
  namespace: shop
  uid: e398dde1-6e22-41f3-a9e5-d8384b5d9c97
spec:
  clusterIP: 10.96.174.123
  clusterIPs:
  - 10.96.174.123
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
    svcbridge.io/origin: east/shop/web
    svcbridge.io/owned-labels: mirror-svc-prefix-sync,mirrored-svc,team
  creationTimestamp: "2026-12-27T05:43:01Z"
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
  uid: 41cdf9ea-339b-483e-8d42-cf452afd648e
spec:
  clusterIP: 10.96.42.33
  clusterIPs:
  - 10.96.42.33
  - fd00:96::9132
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 8287ea09-3f4a-47af-a983-710ce3e71833
  uid: ba3a6b30-7074-4091-b0f5-42d9945546ad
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: a1f156d3-ddbc-4a3a-80f7-dfe88b5b15bc
  uid: 3042fc3c-a2de-4076-801f-bd38b201d1f4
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 3d429302-50b1-42b3-a482-f709029a5e89
  uid: 53ab21b2-ba29-4e0f-8b5e-f22604d87017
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 49f968cc-fe76-423b-918d-470eaf489d34
  uid: 25dd4e17-b54d-472e-91a0-a30b3c1b8f79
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: bd0c33e7-dd9d-40d5-b3ee-fc8726dc691d
  uid: fde2e52e-ae84-4668-9719-55a35c29db64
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: cde03495-47ef-4d75-92dd-a9963a134e1e
  uid: e4fbe093-c83c-4962-ae22-e724061c5eb7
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 3bc56e91-a9bc-442a-91d7-82f589bd98b9
  uid: 7003806b-46fc-4a89-a6f0-8fe67787fa6e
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: af7a9b89-e7a7-4ffe-bac7-d77e9fb9dec7
  uid: ad83bab9-57bb-465e-9951-3bdfa0f96096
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 4ca32565-2c4b-4dc8-b861-81b4e58fdfdb
  uid: 90857a5e-ef1f-4aa9-abdb-0f39fd5a77f7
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: legacy
  name: legacy
  namespace: shop
  uid: a1bd0fc5-96e9-48b0-bafe-62060971a73e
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: eefe5a0b-df69-41b2-a18f-6a6f4563778c
  uid: a978baa8-f0b4-462e-9721-6c7040aa3387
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
  - 10.3.0.1
  conditions:
    ready: true
    serving: true
kind: EndpointSlice
metadata:
  annotations:
    svcbridge.io/origin: consul/pay_ments
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 59dc57ef-6bae-48b9-8f06-912719b0179f
  uid: 1549582f-92d4-483d-a77f-6c73417dfbc6
ports:
- name: default
  port: 8443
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: search
  name: search
  namespace: shop
  uid: 2fe5107a-047b-4880-a0b1-dbbaee46c311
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
    svcbridge.io/origin: local/shop/search
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/service-name,multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/search","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: c701bd4a-b613-4a00-a7ec-d06af4a40c25
  uid: fa5301cd-2e2a-4229-a999-cb4f2fe32104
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: c701bd4a-b613-4a00-a7ec-d06af4a40c25
  uid: 0c31950d-8b6b-47f8-b4b6-b1b47e2e3ee8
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
  creationTimestamp: "2026-12-27T05:42:59Z"
  generation: 1
  labels:
    kubernetes.io/service-name: stock
  name: stock
  namespace: shop
  uid: e0663fcf-b965-4eec-952f-126b4c9f46cb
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: e398dde1-6e22-41f3-a9e5-d8384b5d9c97
  uid: 1fa040c1-7b8c-465f-b05f-a1c894857860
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
    svcbridge.io/origin: local/shop/stock
    svcbridge.io/owned-annotations: svcbridge.io/source-slice
    svcbridge.io/owned-labels: multicluster.kubernetes.io/source-cluster
    svcbridge.io/source-slice: '{"id":"east/shop/stock","ports":[{"name":"http","protocol":"TCP","port":8080}]}'
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: e398dde1-6e22-41f3-a9e5-d8384b5d9c97
  uid: de3263d3-847d-43b7-9082-179b4c30d77c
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 41cdf9ea-339b-483e-8d42-cf452afd648e
  uid: e1c9193a-42eb-4793-bd30-28bd53b5735f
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
  creationTimestamp: "2026-12-27T05:43:01Z"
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
    uid: 41cdf9ea-339b-483e-8d42-cf452afd648e
  uid: 8baffc90-0e88-4a85-9e66-e5e1c390898e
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
  uid: ab41c448-050f-45b1-aca1-6ac3d8075c60
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-27T05:43:01Z"
    message: the Service can be exported
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-27T05:43:01Z"
    message: other clusters can import the Service
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-27T05:43:01Z"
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
  creationTimestamp: "2026-12-27T05:43:01Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: clusterset
    svcbridge.io/instance: default
    svcbridge.io/source: local
  name: search
  namespace: shop
  uid: 068bb89e-9409-45a3-9f63-db927ca20ea1
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ips:
  - 10.96.5.83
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
  - lastTransitionTime: "2026-12-27T05:43:01Z"
    message: the merged Service exists
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  endpointSliceObjects: Present
