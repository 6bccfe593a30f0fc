# The surrogate controller. It needs no permissions beyond the writer's. The label,
# its values and the tag are an example: arguments that you append replace them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --controllers=surrogate
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --surrogate-label=track
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --surrogate-suffixes=canary,stable
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --surrogate-tag=svcbridge.io/split
