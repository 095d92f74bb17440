#!/bin/bash
# Usage: init.sh COMMAND...
# Process 1 of a sandbox. When it ends, the kernel ends every other process in it.
set -eu

# Hides the sockets of the machine's own services, such as Docker's and systemd's.
mount -t tmpfs -o mode=755 tmpfs /run
# Hosts are overlays, which cannot be kept on another overlay, as in a container.
if [ "$(stat -f -c %T "$METALFLOW_SANDBOX")" = overlayfs ]; then
  mount -t tmpfs tmpfs "$METALFLOW_SANDBOX/labs"
fi

# A new network namespace starts with the machine's values. These writes reach only the namespace.
for setting in ip_forward conf/all/rp_filter conf/default/rp_filter; do
  echo 0 >"/proc/sys/net/ipv4/$setting"
done
ip link set lo up

# Not exec: process 1 must reap orphans, which the shell does while it waits.
"$@"
exit
