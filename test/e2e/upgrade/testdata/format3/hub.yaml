# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  creationTimestamp: "2027-01-02T09:10:44Z"
  labels:
    svcbridge.io/hub-member: east
  name: member-east
  namespace: svcbridge-hub
  uid: 4f936f57-f59b-41d0-a972-2dfe52bab2d3
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/heartbeat: '{"version":1,"clusterID":"EAST_ID","instance":"default","mark":"2LE7HRAKYME7AOVW3YNENIANQE"}'
  creationTimestamp: "2027-01-02T09:10:44Z"
  name: east
  namespace: svcbridge-hub
  uid: a106b76a-e0f8-4e02-b3a9-15353c79affa
spec:
  renewTime: "2027-01-02T09:10:45.288051Z"
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: all.readers
  name: drain.east.shop.queue
  namespace: svcbridge-hub
  uid: d1c32a6b-a375-4d93-a37d-ed302f28d5c5
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"drain":{"cluster":"east","namespace":"shop","name":"queue"}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: export.shop.search
  namespace: svcbridge-hub-east
  uid: 6fab8b14-3a9a-4ef4-8cac-ce1fefc77071
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"export":{"metadata":{"name":"search","namespace":"shop","creationTimestamp":"2027-01-02T09:10:44Z"},"spec":{},"status":{}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 2
  labels:
    svcbridge.io/hub-scope: all.readers
  name: mark
  namespace: svcbridge-hub-east
  uid: 7a96ba3c-b566-414c-a1f7-16263308a141
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"mark":{"token":"2LE7HRAKYME7AOVW3YNENIANQE","selectors":["svcbridge.io/export=true","svcbridge.io/global=true"],"nodes":true}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: node.readers
  name: node.87eba76e7f316453
  namespace: svcbridge-hub-east
  uid: c2d16191-2607-4762-a9f5-ee4f2ab325f7
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"node":{"metadata":{"name":"worker"},"spec":{"taints":[{"key":"node.kubernetes.io/not-ready","effect":"NoSchedule"}]},"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":null,"lastTransitionTime":null}],"addresses":[{"type":"InternalIP","address":"10.1.100.1"}],"daemonEndpoints":{"kubeletEndpoint":{"Port":0}},"nodeInfo":{"machineID":"","systemUUID":"","bootID":"","kernelVersion":"","osImage":"","containerRuntimeVersion":"","kubeletVersion":"","kubeProxyVersion":"","operatingSystem":"","architecture":""}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: node.readers
  name: node.a51146d38077ff99
  namespace: svcbridge-hub-east
  uid: f353db78-4d71-4ce4-abb0-8bffd5731780
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"node":{"metadata":{"name":"lab"},"spec":{"taints":[{"key":"node.kubernetes.io/not-ready","effect":"NoSchedule"}]},"status":{"daemonEndpoints":{"kubeletEndpoint":{"Port":0}},"nodeInfo":{"machineID":"","systemUUID":"","bootID":"","kernelVersion":"","osImage":"","containerRuntimeVersion":"","kubeletVersion":"","kubeProxyVersion":"","operatingSystem":"","architecture":""}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: depot
  name: service.depot.svcbridge-drain
  namespace: svcbridge-hub-east
  uid: a1329020-d1e0-4bd6-91ec-4e894b769421
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"svcbridge-drain","namespace":"depot","creationTimestamp":"2027-01-02T09:10:44Z","annotations":{"svcbridge.io/drain":"true"}},"spec":{"clusterIP":"None","type":"ClusterIP"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.alias
  namespace: svcbridge-hub-east
  uid: f72198bc-3b3f-4a2a-a9df-5166cd84761b
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"alias","namespace":"shop","creationTimestamp":"2027-01-02T09:10:42Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"type":"ExternalName","sessionAffinity":"None","externalName":"alias.example"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.balanced
  namespace: svcbridge-hub-east
  uid: b16dddd1-cdee-402f-8e45-d9755a994ccf
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"balanced","namespace":"shop","creationTimestamp":"2027-01-02T09:10:44Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080,"nodePort":30281}],"clusterIP":"10.96.138.226","clusterIPs":["10.96.138.226"],"type":"LoadBalancer","sessionAffinity":"None","externalTrafficPolicy":"Cluster","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","allocateLoadBalancerNodePorts":true,"internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{"ingress":[{"ip":"10.1.200.1","ipMode":"VIP"}]}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.db
  namespace: svcbridge-hub-east
  uid: 1b91878b-9b35-4129-980b-9d95fed512df
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"db","namespace":"shop","creationTimestamp":"2027-01-02T09:10:42Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"None","clusterIPs":["None"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4","IPv6"],"ipFamilyPolicy":"RequireDualStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 2
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.gone
  namespace: svcbridge-hub-east
  uid: 5da36cd4-2703-497e-ae12-40180297deb6
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"removed":true}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.on-nodes
  namespace: svcbridge-hub-east
  uid: fbfc79b0-941e-4db6-9bbd-62782f8fd408
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"on-nodes","namespace":"shop","creationTimestamp":"2027-01-02T09:10:44Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080,"nodePort":30258}],"clusterIP":"10.96.200.106","clusterIPs":["10.96.200.106"],"type":"NodePort","sessionAffinity":"None","externalTrafficPolicy":"Cluster","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.queue
  namespace: svcbridge-hub-east
  uid: fb01fc49-5898-4a97-9748-54253ab471f8
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"queue","namespace":"shop","creationTimestamp":"2027-01-02T09:10:44Z","labels":{"svcbridge.io/global":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.35.182","clusterIPs":["10.96.35.182"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.search
  namespace: svcbridge-hub-east
  uid: a5d5f293-a60b-41cb-807f-e39264c1d90a
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"search","namespace":"shop","creationTimestamp":"2027-01-02T09:10:42Z"},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.35.183","clusterIPs":["10.96.35.183"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.web
  namespace: svcbridge-hub-east
  uid: 7bf65d1c-5145-4d69-b991-06e2d7de2b41
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"web","namespace":"shop","creationTimestamp":"2027-01-02T09:10:42Z","labels":{"svcbridge.io/export":"true","team":"front"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.53.123","clusterIPs":["10.96.53.123","fd00:96::4bfe"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4","IPv6"],"ipFamilyPolicy":"RequireDualStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.balanced.c0905088ba5b8067
  namespace: svcbridge-hub-east
  uid: 6ee60cdd-c003-4248-90f2-f96e4b0bbd0c
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"balanced","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"balanced"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.4.1"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.db.7bdc25d1694ef984
  namespace: svcbridge-hub-east
  uid: 4f1aed51-fb6c-425b-a352-f15c02f104f6
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"db","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"db"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.1.1"],"conditions":{"ready":true},"hostname":"db-0"}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.on-nodes.39915125e596d567
  namespace: svcbridge-hub-east
  uid: 772cfbb3-691a-4652-8661-335c88f7902c
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"on-nodes","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"on-nodes"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.5.1"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.queue.00b109cf1123a591
  namespace: svcbridge-hub-east
  uid: e02b5130-9a89-4ab9-987a-915e987a234a
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"queue","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"queue"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.3.1"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.search.2419329067823cab
  namespace: svcbridge-hub-east
  uid: 4a533731-3dfa-4057-9da4-bf91f5d1ed32
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"search","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"search"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.2.1"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.web.4b5e57f6eb2f42b9
  namespace: svcbridge-hub-east
  uid: 8ef2165b-5fc2-4f93-bf00-9d3d8dc6ea35
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"web","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"web"}},"addressType":"IPv4","endpoints":[{"addresses":["10.1.0.1"],"conditions":{"ready":true}},{"addresses":["10.1.0.2"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:10:45Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.web.f07c14c1d1b8c8e4
  namespace: svcbridge-hub-east
  uid: c009c4b0-7cb8-4c93-82ac-f985413ec7ba
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"slice":{"metadata":{"name":"web-v6","namespace":"shop","labels":{"endpointslice.kubernetes.io/managed-by":"","kubernetes.io/service-name":"web"}},"addressType":"IPv6","endpoints":[{"addresses":["fd00:1::1"],"conditions":{"ready":true}}],"ports":[{"name":"http","protocol":"TCP","port":8080}]}}'
      image: NONE
      imagePullPolicy: IfNotPresent
      name: record
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
