# The expose controller, with a Role in place of its ClusterRole.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/expose
patches:
  - target: {kind: ClusterRole, name: svcbridge-expose}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: svcbridge}
  - target: {kind: ClusterRoleBinding, name: svcbridge-expose}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: svcbridge}
      - {op: replace, path: /roleRef/kind, value: Role}
