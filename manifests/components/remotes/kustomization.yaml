# Remote clusters: one kubeconfig for each key of the Secret svcbridge-remotes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --remote-kubeconfig-dir=/etc/svcbridge/remotes
  - path: mount.yaml
