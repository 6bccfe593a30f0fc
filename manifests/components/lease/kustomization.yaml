# The lease controller, with its registry in the namespace discovery.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - namespace.yaml
  - rbac.yaml
  - binding.yaml
  - registrant.yaml
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --controllers=lease
