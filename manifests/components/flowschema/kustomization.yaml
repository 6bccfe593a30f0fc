# Keeps the election's renewals from queueing behind the daemon's own writes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - flowschema.yaml
