# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  labels:
    svcbridge.io/hub-member: east
  name: member-east
  namespace: svcbridge-hub
  uid: d49da163-4ed3-4612-8a02-b8835656e40f
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    svcbridge.io/heartbeat: '{"version":1,"clusterID":"EAST_ID","instance":"default","mark":"YGW6IDUBYLJFKGF7N7TAW34DZA"}'
  creationTimestamp: "2027-01-02T09:35:34Z"
  name: east
  namespace: svcbridge-hub
  uid: d7795b1f-19de-4ea1-9ab1-c28b36090f69
spec:
  renewTime: "2027-01-02T09:35:35.059207Z"
---
apiVersion: v1
kind: PodTemplate
metadata:
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: all.readers
  name: drain.east.shop.queue
  namespace: svcbridge-hub
  uid: 32302223-9f41-4d20-b88a-8c9d3ecf8c2c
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
  creationTimestamp: "2027-01-02T09:35:35Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: export.shop.search
  namespace: svcbridge-hub-east
  uid: 8b234eba-d790-44d3-a2c2-9c790e1a14da
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"export":{"metadata":{"name":"search","namespace":"shop","creationTimestamp":"2027-01-02T09:35:34Z"},"spec":{},"status":{}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 2
  labels:
    svcbridge.io/hub-scope: all.readers
  name: mark
  namespace: svcbridge-hub-east
  uid: 19fa954b-54d8-40a3-9bc2-479d162a1f10
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"mark":{"token":"YGW6IDUBYLJFKGF7N7TAW34DZA","selectors":["svcbridge.io/export=true","svcbridge.io/global=true"],"nodes":true}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: node.readers
  name: node.87eba76e7f316453
  namespace: svcbridge-hub-east
  uid: 7307c0ce-814a-4bd6-b708-57a9a87f4993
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: node.readers
  name: node.a51146d38077ff99
  namespace: svcbridge-hub-east
  uid: 92e45d1a-a907-4e3c-84aa-c75823a874ce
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: depot
  name: service.depot.svcbridge-drain
  namespace: svcbridge-hub-east
  uid: 7bf3756d-f762-47da-b183-d7702fed5077
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"svcbridge-drain","namespace":"depot","creationTimestamp":"2027-01-02T09:35:34Z","annotations":{"svcbridge.io/drain":"true"}},"spec":{"clusterIP":"None","type":"ClusterIP"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.alias
  namespace: svcbridge-hub-east
  uid: 0beb23b3-5911-48ce-bd05-b58b383de893
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"alias","namespace":"shop","creationTimestamp":"2027-01-02T09:35:32Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"type":"ExternalName","sessionAffinity":"None","externalName":"alias.example"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.balanced
  namespace: svcbridge-hub-east
  uid: c7030051-8e75-4d37-8d54-3846a3dab6f2
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"balanced","namespace":"shop","creationTimestamp":"2027-01-02T09:35:34Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080,"nodePort":31213}],"clusterIP":"10.96.100.21","clusterIPs":["10.96.100.21"],"type":"LoadBalancer","sessionAffinity":"None","externalTrafficPolicy":"Cluster","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","allocateLoadBalancerNodePorts":true,"internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{"ingress":[{"ip":"10.1.200.1","ipMode":"VIP"}]}}}}'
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
  creationTimestamp: "2027-01-02T09:35:35Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.db
  namespace: svcbridge-hub-east
  uid: 404ded3d-471c-4d1e-b256-fde57e887a2d
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"db","namespace":"shop","creationTimestamp":"2027-01-02T09:35:32Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"None","clusterIPs":["None"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4","IPv6"],"ipFamilyPolicy":"RequireDualStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 2
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.gone
  namespace: svcbridge-hub-east
  uid: 50dd6f65-c007-46f1-98f7-dceadcc2b593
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.on-nodes
  namespace: svcbridge-hub-east
  uid: d522f794-6f0f-45e7-a3e2-539f9e4560c1
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"on-nodes","namespace":"shop","creationTimestamp":"2027-01-02T09:35:34Z","labels":{"svcbridge.io/export":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080,"nodePort":31401}],"clusterIP":"10.96.90.120","clusterIPs":["10.96.90.120"],"type":"NodePort","sessionAffinity":"None","externalTrafficPolicy":"Cluster","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.queue
  namespace: svcbridge-hub-east
  uid: 97add3f0-029b-4904-82be-3a9cff27a748
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"queue","namespace":"shop","creationTimestamp":"2027-01-02T09:35:34Z","labels":{"svcbridge.io/global":"true"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.33.98","clusterIPs":["10.96.33.98"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:35Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.search
  namespace: svcbridge-hub-east
  uid: 26a01b2d-ede2-42e2-bc90-371ff58862f8
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"search","namespace":"shop","creationTimestamp":"2027-01-02T09:35:32Z"},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.164.37","clusterIPs":["10.96.164.37"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:35Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: service.shop.web
  namespace: svcbridge-hub-east
  uid: c6ef88ca-b45e-49f7-9496-caec09e25a65
template:
  metadata: {}
  spec:
    containers:
    - args:
      - '{"version":1,"service":{"metadata":{"name":"web","namespace":"shop","creationTimestamp":"2027-01-02T09:35:32Z","labels":{"svcbridge.io/export":"true","team":"front"}},"spec":{"ports":[{"name":"http","protocol":"TCP","port":80,"targetPort":8080}],"clusterIP":"10.96.122.7","clusterIPs":["10.96.122.7","fd00:96::67f5"],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4","IPv6"],"ipFamilyPolicy":"RequireDualStack","internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}}'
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.balanced.c0905088ba5b8067
  namespace: svcbridge-hub-east
  uid: 3ddc6225-baa3-40e9-9863-5a5243434df4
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.db.7bdc25d1694ef984
  namespace: svcbridge-hub-east
  uid: bccbfa1f-6709-4b27-93dd-4ae644ae1d74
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.on-nodes.39915125e596d567
  namespace: svcbridge-hub-east
  uid: f822f015-1928-44a1-9d26-dc89935b088c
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.queue.00b109cf1123a591
  namespace: svcbridge-hub-east
  uid: 06776150-c4d3-42e6-8d67-7cd0fd2877ab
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.search.2419329067823cab
  namespace: svcbridge-hub-east
  uid: abb8dab8-40c0-404a-8167-c6c94dd5060f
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.web.4b5e57f6eb2f42b9
  namespace: svcbridge-hub-east
  uid: 1681cc01-7e2b-4c47-9e59-92760c8528c9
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
  creationTimestamp: "2027-01-02T09:35:34Z"
  generation: 1
  labels:
    svcbridge.io/hub-scope: shop
  name: slice.shop.web.f07c14c1d1b8c8e4
  namespace: svcbridge-hub-east
  uid: c3efa9b2-0161-4f05-9f98-ec29f1a4cbe9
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
