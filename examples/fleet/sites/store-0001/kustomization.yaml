resources:
  - ../../base
nameSuffix: '-0001'
labels:
  - pairs: { ring: canary }
patches:
  - patch: |
      apiVersion: bpa.akraino.org/v1alpha1
      kind: Provisioning
      metadata: { name: store }
      spec:
        masters:
          - cp-1: { address: 192.0.2.11 }
        maintenance: { timeZone: America/Chicago }
