# shellcheck shell=sh
# Usage: init.sh WIPE VIRTUAL_IP MEMBER CONFIGURED RECORD CONFIG
start_afresh "$1"
put "$STATE/kubeadm.yaml" "$6"
[ -z "$2" ] || start_service metalflow-keepalived
kubeadm init --config "$STATE/kubeadm.yaml" --skip-token-print
finish_node "$3" "$4" "$5"
