# Optional: lets the read-only account read Nodes, for --remote-addresses with node ports.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
