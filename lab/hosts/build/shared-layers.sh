#!/bin/bash
# Usage: shared-layers.sh FOLDER BASE COREDNS
# Builds the layers of images that are the same for every version of Kubernetes.
set -euo pipefail
here=$(dirname "$0")
source "$here/apt.sh"
source "$here/layer.sh"
folder=$1 base=$2 coredns=$3
cd "$work"

# Usage: unpack TREE PACKAGE...
unpack() {
  local tree=$1 deb
  shift
  apt-get -q download "$@"
  for deb in *.deb; do dpkg-deb --extract "$deb" "$tree"; done
  rm -rf ./*.deb "$tree/usr/share"
}

use_suite "$base" bookworm

unpack libc libc6
rm -rf libc/usr/lib/*/gconv
mkdir -m 1777 libc/tmp
mkdir libc/root
echo 'root:x:0:0::/root:/bin/sh' >libc/etc/passwd
echo 'hosts: files dns' >libc/etc/nsswitch.conf

# The static build crashes when it looks up a name.
unpack shell busybox
cp -a libc runnable && cp shell/bin/busybox runnable/
for applet in $(chroot runnable /busybox --list); do
  [ -e "shell/bin/$applet" ] || ln -s busybox "shell/bin/$applet"
done

unpack iptables iptables libxtables12 libip4tc2 libip6tc2 libnftnl11 libmnl0 libnetfilter-conntrack3 libnfnetlink0
for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "iptables/usr/sbin/$name"; done

# Debian 12's etcd lacks /livez and /readyz, which kubeadm's probes ask for.
use_suite "$base" trixie
unpack debian-etcd etcd-server etcd-client
install -D -t etcd/usr/local/bin debian-etcd/usr/bin/{etcd,etcdctl}
install -D -t etcdutl/usr/local/bin debian-etcd/usr/bin/etcdutl

mkdir pause
gcc -static -Os -s -o pause/pause "$here/pause.c"

install -D "$coredns" coredns/coredns
cat >coredns/start <<'SCRIPT'
#!/bin/sh
# This CoreDNS is older than two lines of kubeadm's Corefile. /dev/shm is the one place that the pod may write.
grep -Ev '^ *disable (success|denial)' /etc/coredns/Corefile >/dev/shm/Corefile
exec /coredns -conf /dev/shm/Corefile
SCRIPT
chmod +x coredns/start

for name in libc shell iptables etcd etcdutl pause coredns; do pack_layer "$name" "$folder/$name"; done
