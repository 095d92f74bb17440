resources:
  - ../../base
nameSuffix: '-0002'
labels:
  - pairs: { ring: rest }
patches:
  - patch: |
      apiVersion: bpa.akraino.org/v1alpha1
      kind: Provisioning
      metadata: { name: store }
      spec:
        masters:
          - cp-1: { address: 198.51.100.11 }
        maintenance: { timeZone: America/Denver }
