# A read-only account, for a cluster that svcbridge reads from elsewhere.
# This file ends in .yml so that *.yaml is the objects alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - reader.yaml
