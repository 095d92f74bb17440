# shellcheck shell=sh
# Usage: render.sh CONFIG PHASE...
# Prints the files that these phases of `kubeadm init` would write, and changes none.
work=$(mktemp -d /run/metalflow-render.XXXXXX)
trap 'rm -rf "$work"' EXIT
put "$work/kubeadm" "$1"
shift
mkdir "$work/files"
for phase; do
  # shellcheck disable=SC2086 # A phase is one word or two.
  without_pki env "KUBEADM_INIT_DRYRUN_DIR=$work/files" kubeadm init phase $phase --config "$work/kubeadm" --dry-run >/dev/null
done
find "$work/files" -name '*.yaml' | while read -r file; do field "${file##*/}" <"$file"; done
