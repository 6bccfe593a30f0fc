# The consul controller, writing to the daemon's own namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/consul
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --consul-write-namespace=svcbridge
