# The mirror, confined to its own namespace, with Roles only. Each folder here is
# a component that adds another controller on the same terms.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - rbac.yaml
components:
  - ../../components/mirror
  - ../../components/remotes
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --watch-namespace=svcbridge
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --mirror-namespace=svcbridge
