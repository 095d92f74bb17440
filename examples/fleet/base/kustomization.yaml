resources:
  - store.yaml
