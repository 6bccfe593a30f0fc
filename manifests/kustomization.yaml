# The mirror, for the whole cluster. Set your image in a kustomization that
# lists this folder as a resource, or here:
#
#   images:
#     - {name: ghcr.io/svcbridge/svcbridge, newName: registry.example/svcbridge, newTag: v1.2.3}
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
  - cluster-rbac
components:
  - components/mirror
  - components/remotes
