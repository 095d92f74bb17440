#!/bin/bash
# Usage: upgrade.sh MASTER
# The commands of Kubernetes' own guide for a cluster of one node, with no backup and no checks.
# Settings: SSH_KEY, VERSION and PACKAGE_URL.
set -euo pipefail
# shellcheck source=/dev/null
. "$(dirname "$0")/on.sh"

on "$1" <<SCRIPT
install() { DEBIAN_FRONTEND=noninteractive apt-get -qy --allow-change-held-packages -o Dpkg::Options::=--force-confold install "\$@"; }
curl -fsSo /etc/apt/keyrings/kubernetes.asc ${PACKAGE_URL}Release.key
echo 'deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $PACKAGE_URL /' >/etc/apt/sources.list.d/kubernetes.list
apt-get -q update
install kubeadm=$VERSION-1.1
kubeadm upgrade apply --yes v$VERSION
install {kubelet,kubectl}=$VERSION-1.1
apt-mark hold kubelet kubeadm kubectl
systemctl daemon-reload
systemctl restart kubelet

until kubectl wait --timeout=10m --for=jsonpath='{.status.nodeInfo.kubeletVersion}'=v$VERSION nodes --all &&
  kubectl wait --timeout=10m --for=condition=Ready nodes --all &&
  kubectl wait --timeout=10m --for=condition=Ready --namespace kube-system pods --selector tier=control-plane &&
  kubectl wait --timeout=10m --for=condition=Available --namespace kube-system deployment/coredns; do sleep 1; done
SCRIPT
