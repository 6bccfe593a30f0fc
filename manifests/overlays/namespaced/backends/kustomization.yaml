# The backends controller, which needs no change to work in one namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../../../components/backends
