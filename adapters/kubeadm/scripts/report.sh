# shellcheck shell=sh
# Usage: report.sh ADDRESS AWAITS_COMMAND. Only reads, and prints nothing secret.
# With AWAITS_COMMAND, it prints only "await" until the result of the last long command has been collected.
exec 2>/dev/null
set +e
latest=$COMMANDS/kubeadm/latest
if [ "$2" ] && { [ -e "$latest" ] && [ ! -e "$latest/collected" ] || is_running kubeadm; }; then
  echo await
  exit 0
fi

date +%s | lines time
# shellcheck source=/dev/null
(. /etc/os-release && echo "${ID-} ${ID_LIKE-}") | lines os
uname -m | lines architecture
[ -d /run/systemd/system ] && line systemd yes
nproc | lines cpus
grep MemTotal /proc/meminfo | lines memory
tail -n +2 /proc/swaps | lines swap
lines machineId </etc/machine-id
identify
grep -E "^[0-9].*[[:space:]]$STABLE_NAME" /etc/hosts | lines stableName
[ -e /sys/fs/cgroup/cgroup.controllers ] && line cgroup2 yes
runtime=$(containerd --version)
line containerd "$runtime"
boot_id | lines bootId
uname -r | lines kernel
boot_is_outdated && line bootOutdated yes
reboot_was_asked && line rebootAsked yes
other_rebooters | lines otherRebooters
ss --tcp --listening --numeric | lines listeners
ip -o -4 address show scope global | lines addresses
ip -o link show | lines links
ip -4 route show default | lines defaultRoute
getent ahostsv4 "$1" | lines resolved
package_states containerd containerd.io kubeadm kubelet | lines packages

if [ -e "$STATE/member.json" ]; then
  # The `dump` of these releases leaves out the plugins' settings of a file in the older format.
  case $runtime in *[\ v]2.0.[0-5][!0-9]*) prints=migrate ;; *) prints=dump ;; esac
  containerd config "$prints" | grep -E '^version|SystemdCgroup' | lines cgroupDriver
else
  ip -4 route show table all type unicast | cut -d ' ' -f 1 | lines destinations
  grep -qx ENABLED=yes /etc/ufw/ufw.conf && LC_ALL=C LANGUAGE=C ufw status verbose | lines ufw
fi

for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
  [ -e "$file" ] && echo "$file"
done | lines cniConfigs
# The file that kubeadm gives the kubelet.
resolver=/run/systemd/resolve/resolv.conf
[ -e "$resolver" ] && service_is_running systemd-resolved || resolver=/etc/resolv.conf
grep -HE '^nameserver[[:space:]]+(127\.|::1)' "$resolver" | lines loopbackResolver

for file in "$PKI/ca.crt" /etc/kubernetes/kubelet.conf /var/lib/etcd/member $(for name in $STATIC_PODS; do echo "/etc/kubernetes/manifests/$name.yaml"; done); do
  [ -e "$file" ] && echo "$file"
done | lines traces
for name in ca front-proxy-ca etcd/ca; do lines "$name" <"$PKI/$name.crt"; done
sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$STATE/login.pem" | lines ownLogin
lines caRotation <"$ROTATION/record.json"
sed -n 's/^ *image: .*://p' /etc/kubernetes/manifests/kube-apiserver.yaml | lines apiserver
sed -n 's/^ *image: .*://p' /etc/kubernetes/manifests/etcd.yaml | lines etcd
for name in owner.json accepted.json prepared configured upgraded upgrading restored routes.sh snapshot-for upgrade.json prefetch.json patches.json move.json; do
  lines "$name" <"$STATE/$name"
done
for name in begun unproven as-adopted restoring; do [ -e "$STATE/$name" ] && line "$name" yes; done
[ -e /etc/kubernetes/admin.conf ] && [ ! -e "$STATE/accepted.json" ] && lines lastConfig <"$STATE/kubeadm.yaml"
{ is_running kubeadm || grep -qvx ended "$REPLACEMENT/stage"; } && line busy yes
is_running prefetch && line prefetching yes
stat -c '%Z %n' "$STATE"/restore/*.tar.gz | lines staged
lines unpacked <"$STATE/restore-in-progress/request"

# In the forms of `lines` and of `field`, with two programs for all files. The shell would read them a byte at a time.
(cd "$PKI" && grep -aH '' apiserver.crt apiserver-kubelet-client.crt apiserver-etcd-client.crt front-proxy-client.crt \
  etcd/server.crt etcd/peer.crt etcd/healthcheck-client.crt) | sed 's/^/certificate:/; s/\.crt:/ >/'
(cd /etc/kubernetes && grep -aH '^ *client-certificate-data: ' admin.conf super-admin.conf controller-manager.conf scheduler.conf) |
  sed 's/^/certificate:/; s/\.conf: *client-certificate-data://'

# The kubelet's file also holds its key.
login=$(sed -n 's/^ *client-certificate: //p' /etc/kubernetes/kubelet.conf)
if [ "$login" ]; then
  sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$login" | lines kubeletLogin
elif grep -q client-certificate-data /etc/kubernetes/kubelet.conf; then
  sed -n 's/^ *client-certificate-data: //p' /etc/kubernetes/kubelet.conf | base64 -d | lines kubeletLogin
fi

for folder in "$CHANGES"/*; do
  [ -e "$folder/state" ] || continue
  for name in state digest request order kept-at tries words health; do lines "change:${folder##*/}:$name" <"$folder/$name"; done
  replaced_files "$folder" | lines "change:${folder##*/}:replaced"
done
exit 0
