# shellcheck shell=sh
# Usage: init.sh WIPE VIRTUAL_IP MEMBER CONFIGURED RECORD CONFIG [replace|keep PATH BASE64]...
start_afresh "$1"
virtual_ip=$2 member=$3 configured=$4 record=$5
put "$STATE/kubeadm.yaml" "$6"
shift 6
place_files "$@"
[ -z "$virtual_ip" ] || start_service metalflow-keepalived
kubeadm init --config "$STATE/kubeadm.yaml" --skip-token-print
finish_node "$member" "$configured" "$record"
