# shellcheck shell=sh
# Pods outlive an upgrade of containerd under its old shims. This ends them, and the kubelet starts them anew.
# Docker's containers are left to Docker.
old_shims() {
  find /proc/[0-9]*/exe -maxdepth 0 -lname '*/containerd-shim* (deleted)' 2>/dev/null | cut -d / -f 3 | while read -r shim; do
    if grep -qszxF k8s.io "/proc/$shim/cmdline"; then echo "$shim"; fi
  done
}

[ "$(old_shims)" ] || exit 0
trap 'restart_service kubelet' EXIT
pause_service kubelet
restart_service containerd
# etcd and the API server get a moment to end in order.
for task in $(ctr tasks list --quiet); do ctr tasks kill "$task" || :; done
for _ in 1 2 3 4 5 6 7 8 9 10; do
  ctr tasks list | grep -q RUNNING || break
  sleep 1
done
for task in $(ctr tasks list --quiet); do ctr tasks delete --force "$task" || :; done
for shim in $(old_shims); do kill -KILL "$shim" || :; done
