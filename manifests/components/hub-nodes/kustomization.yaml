# Publishes this cluster's Nodes on its hub, for the members that reach it at node ports.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --hub-nodes
