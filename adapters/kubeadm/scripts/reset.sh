# shellcheck shell=sh
# Usage: reset.sh WIPE RELEASE [FILE]... With RELEASE, also undoes the preparation, whose files these are.
wipe=$1 release=$2
shift 2
if [ "$wipe" ]; then
  begin_node
  wipe_node
fi
[ "$release" ] || exit 0

point_stable_name
stop_service kubelet
release_packages kubeadm kubelet kubectl
[ ! -s "$STATE/held-runtime" ] || release_packages "$(cat "$STATE/held-runtime")"
rm -f "$@"
# The backups go too: they hold the cluster's keys, and the host may go to someone else.
rm -rf "$STATE" "$FILES"
reload_units
