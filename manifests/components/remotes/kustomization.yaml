# Remote clusters: one kubeconfig for each key of the Secret svcbridge-remotes, and the
# members of a hub, whose kubeconfig is in the Secret svcbridge-hub.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: svcbridge}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --remote-kubeconfig-dir=/etc/svcbridge/remotes
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --hub-kubeconfig=/etc/svcbridge/hub/kubeconfig
  - path: mount.yaml
