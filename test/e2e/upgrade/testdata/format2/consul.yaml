# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.
- Address: 127.0.0.1
  Check: null
  Checks:
  - CheckID: shop/shipping-f4df6c1bab58
    CreateIndex: 9
    Definition:
      Body: ""
      DeregisterCriticalServiceAfter: 0s
      GRPC: ""
      GRPCUseTLS: false
      HTTP: ""
      Header: null
      Interval: 0s
      Method: ""
      OSService: ""
      TCP: ""
      TCPUseTLS: false
      TLSServerName: ""
      TLSSkipVerify: false
      Timeout: 0s
      UDP: ""
    ExposedPort: 0
    ModifyIndex: 9
    Name: Kubernetes Readiness Check
    Node: k8s-sync
    Notes: ""
    Output: Kubernetes health checks passing
    ServiceID: shipping-f4df6c1bab58
    ServiceName: shipping
    ServiceTags:
    - k8s
    Status: passing
    Type: ""
  Datacenter: ""
  ID: ""
  Node: k8s-sync
  NodeMeta:
    external-source: kubernetes
  Service:
    Address: 10.2.8.4
    Connect: {}
    CreateIndex: 9
    EnableTagOverride: false
    ID: shipping-f4df6c1bab58
    Meta:
      external-k8s-ns: shop
      external-source: kubernetes
      port-http: "80"
    ModifyIndex: 9
    Port: 8080
    Proxy:
      Expose: {}
      MeshGateway: {}
    Service: shipping
    Tags:
    - k8s
    Weights:
      Passing: 1
      Warning: 1
  SkipNodeUpdate: false
  TaggedAddresses: null
