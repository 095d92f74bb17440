# shellcheck shell=sh
# Usage: upgrade.sh VERSION ARGUMENT...
version=$1
shift
kubeadm upgrade "$@"
put "$STATE/upgraded" "$version"
