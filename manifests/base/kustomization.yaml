# The daemon, with no controller and no permissions beyond its own namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: svcbridge
