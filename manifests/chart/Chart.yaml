apiVersion: v2
name: svcbridge
description: Turns services found elsewhere into ordinary Kubernetes Services and EndpointSlices
type: application
# `make release` sets both.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.29.0-0"
home: https://github.com/svcbridge/svcbridge
sources: [https://github.com/svcbridge/svcbridge]
keywords: [multi-cluster, service-discovery, failover, consul]
annotations:
  artifacthub.io/license: Apache-2.0
