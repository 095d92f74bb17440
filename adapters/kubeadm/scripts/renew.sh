# shellcheck shell=sh
# Usage: renew.sh CONFIG
put "$STATE/kubeadm.yaml.renewal" "$1"
kubeadm certs renew all --config "$STATE/kubeadm.yaml.renewal"

# The kubelet starts them again. Its own restart ends any back-off that expired certificates have led to.
ids=$(for name in $STATIC_PODS; do containers_of "$name"; done)
for id in $ids; do ctr tasks kill --signal TERM "$id" 2>/dev/null || :; done
sleep 5
for id in $ids; do ctr tasks kill --signal KILL "$id" 2>/dev/null || :; done
restart_service kubelet
