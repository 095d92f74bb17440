# kubectl kustomize examples/fleet | metalflow apply -f -
resources:
  - rollout.yaml
  - sites/store-0001
  - sites/store-0002
