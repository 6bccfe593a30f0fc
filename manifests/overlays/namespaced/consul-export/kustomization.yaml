# The consul-export controller, with a Role in place of its ClusterRole. A Role can't grant
# Nodes, so NodePort Services are not exported.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/consul-export
patches:
  - target: {kind: ClusterRole, name: svcbridge-consul-export}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: svcbridge}
      - {op: remove, path: /rules/0}
  - target: {kind: ClusterRoleBinding, name: svcbridge-consul-export}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: svcbridge}
      - {op: replace, path: /roleRef/kind, value: Role}
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --consul-export-node-ports=off
