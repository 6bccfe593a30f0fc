# The connection to Consul. The components consul and consul-export include it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: connection.yaml
