# What the release stored for the inputs of allInputs, less the fields that the server assigns.
apiVersion: v1
data:
  api: '{"address":"api","protocol":"tcp","port":5443,"ports":[5443],"targets":[{"name":"api","kind":"Service","selector":"application=skupper-router,skupper.io/component=router","targetPort":1024,"targetPorts":{"5443":1024}}],"origin":"annotation"}'
  db: '{"address":"db","protocol":"tcp","port":8080,"ports":[8080],"headless":{"name":"db","size":1,"targetPort":8080,"targetPorts":{"8080":8080}},"targets":[{"name":"db","kind":"StatefulSet","selector":"app=db","targetPort":8080,"targetPorts":{"8080":8080}}],"origin":"annotation"}'
  front: '{"address":"front","protocol":"tcp","port":80,"ports":[80],"targets":[{"name":"front","kind":"Service","selector":"app=front","targetPort":8080,"targetPorts":{"80":8080}}],"origin":"annotation"}'
  mq: '{"address":"mq","protocol":"tcp","port":5672,"ports":[5672],"targets":[{"name":"mq","kind":"Service","selector":"app=rabbit","targetPort":5672,"targetPorts":{"5672":5672}}],"origin":"annotation"}'
  peers: '{"address":"peers","protocol":"tcp","ports":[80],"publishNotReadyAddresses":true,"targets":[{"name":"peers","selector":"app=peers"}]}'
  pg: '{"address":"pg","protocol":"tcp","port":5432,"ports":[5432],"headless":{"name":"pg","size":1,"targetPort":5432,"targetPorts":{"5432":5432}},"targets":[{"name":"pg","kind":"StatefulSet","selector":"app=pg","targetPort":5432,"targetPorts":{"5432":5432}}],"origin":"annotation"}'
  rabbit: '{"address":"rabbit","protocol":"tcp","port":5672,"ports":[5672],"targets":[{"name":"rabbit","kind":"Deployment","selector":"app=rabbit","targetPort":5672,"targetPorts":{"5672":5672}}],"origin":"annotation"}'
  secure: '{"address":"secure","protocol":"tcp","ports":[443],"tlsCredentials":"skupper-tls-secure","targets":[{"name":"secure","selector":"app=secure"}]}'
kind: ConfigMap
metadata:
  name: skupper-services
  namespace: NAMESPACE
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"api","protocol":"tcp","port":5443,"ports":[5443],"targets":[{"name":"api","kind":"Service","selector":"application=skupper-router,skupper.io/component=router","targetPort":1024,"targetPorts":{"5443":1024}}],"origin":"annotation"}'
    svcbridge.io/export-as: api
    svcbridge.io/origin: local/NAMESPACE/api
    svcbridge.io/owned-annotations: svcbridge.io/definition,svcbridge.io/export-as
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: api-exposed
  namespace: NAMESPACE
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-5443
    port: 5443
    protocol: TCP
    targetPort: 1024
  selector:
    application: skupper-router
    skupper.io/component: router
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"db","protocol":"tcp","port":8080,"ports":[8080],"headless":{"name":"db","size":0},"targets":[{"name":"db","kind":"StatefulSet","selector":"app=db","targetPort":8080,"targetPorts":{"8080":8080}}],"origin":"annotation"}'
    svcbridge.io/export-as: db
    svcbridge.io/origin: local/NAMESPACE/db
    svcbridge.io/owned-annotations: svcbridge.io/definition,svcbridge.io/export-as
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: db-exposed
  namespace: NAMESPACE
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
  - appProtocol: tcp
    name: port-8080
    port: 8080
    protocol: TCP
    targetPort: 8080
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"front","protocol":"tcp","port":80,"ports":[80],"targets":[{"name":"front","kind":"Service","selector":"app=front","targetPort":8080,"targetPorts":{"80":8080}}],"origin":"annotation"}'
    svcbridge.io/export-as: front
    svcbridge.io/origin: local/NAMESPACE/front
    svcbridge.io/owned-annotations: svcbridge.io/definition,svcbridge.io/export-as
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: front-exposed
  namespace: NAMESPACE
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-80
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: front
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"mq","protocol":"tcp","port":5672,"ports":[5672],"targets":[{"name":"mq","kind":"Service","selector":"app=rabbit","targetPort":5672,"targetPorts":{"5672":5672}}],"origin":"annotation"}'
    svcbridge.io/export-as: mq
    svcbridge.io/origin: local/NAMESPACE/mq
    svcbridge.io/owned-annotations: svcbridge.io/definition,svcbridge.io/export-as
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: mq-exposed
  namespace: NAMESPACE
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-5672
    port: 5672
    protocol: TCP
    targetPort: 5672
  selector:
    app: rabbit
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/NAMESPACE/peers
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: peers
  namespace: NAMESPACE
spec:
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
  selector:
    app: peers
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"pg","protocol":"tcp","port":5432,"ports":[5432],"headless":{"name":"pg","size":0},"targets":[{"name":"pg","kind":"StatefulSet","selector":"app=pg","targetPort":5432,"targetPorts":{"5432":5432}}],"origin":"annotation"}'
    svcbridge.io/origin: local/NAMESPACE/pg
    svcbridge.io/owned-annotations: svcbridge.io/definition
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: pg
  namespace: NAMESPACE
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
  - appProtocol: tcp
    name: port-5432
    port: 5432
    protocol: TCP
    targetPort: 5432
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/definition: '{"address":"rabbit","protocol":"tcp","port":5672,"ports":[5672],"targets":[{"name":"rabbit","kind":"Deployment","selector":"app=rabbit","targetPort":5672,"targetPorts":{"5672":5672}}],"origin":"annotation"}'
    svcbridge.io/origin: local/NAMESPACE/rabbit
    svcbridge.io/owned-annotations: svcbridge.io/definition
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: rabbit
  namespace: NAMESPACE
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-5672
    port: 5672
    protocol: TCP
    targetPort: 5672
  selector:
    app: rabbit
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    svcbridge.io/origin: local/NAMESPACE/secure
    svcbridge.io/owned-labels: svcbridge.io/export
  labels:
    app.kubernetes.io/managed-by: svcbridge
    svcbridge.io/controller: expose
    svcbridge.io/export: "true"
    svcbridge.io/instance: INSTANCE
    svcbridge.io/source: local
  name: secure
  namespace: NAMESPACE
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: port-443
    port: 443
    protocol: TCP
    targetPort: 443
  selector:
    app: secure
  sessionAffinity: None
  type: ClusterIP
