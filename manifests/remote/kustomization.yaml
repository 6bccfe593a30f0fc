# A read-only account, for a cluster that svcbridge reads from elsewhere.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - reader.yaml
