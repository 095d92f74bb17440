apiVersion: bpa.akraino.org/v1alpha1
kind: Rollout
metadata:
  name: stores
spec:
  waves:
    - { name: canary, selector: { ring: canary }, soak: 24h }
    - { name: early, selector: { ring: early }, soak: 48h, maxParallel: 10, maxFailures: 1 }
    - { name: rest, approval: true, maxParallel: 50, maxFailures: 2% }
