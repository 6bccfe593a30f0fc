# The lease controller, with its registry in the daemon's own namespace. The
# election's Lease is there too, so whoever may register can also disturb the election.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/lease
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --registry-namespace=svcbridge
  - target: {kind: ClusterRole, name: svcbridge-lease}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: svcbridge}
  - target: {kind: RoleBinding, name: svcbridge-lease}
    patch: |
      - {op: replace, path: /metadata/namespace, value: svcbridge}
      - {op: replace, path: /roleRef/kind, value: Role}
  - target: {kind: Role, name: svcbridge-(registrant|lookup)}
    patch: |
      - {op: replace, path: /metadata/namespace, value: svcbridge}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Namespace
      metadata: {name: discovery}
