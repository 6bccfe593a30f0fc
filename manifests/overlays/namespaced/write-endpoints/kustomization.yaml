# --write-endpoints, with a Role in place of its ClusterRole.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/write-endpoints
patches:
  - target: {kind: ClusterRole, name: svcbridge-write-endpoints}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: svcbridge}
  - target: {kind: ClusterRoleBinding, name: svcbridge-write-endpoints}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: svcbridge}
      - {op: replace, path: /roleRef/kind, value: Role}
