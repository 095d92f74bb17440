apiVersion: v2
name: metalflow
description: Turns hosts into Kubernetes clusters and keeps them running, as Temporal workflows
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.27.0-0'
keywords: [bare-metal, kubeadm, metal3, temporal]
