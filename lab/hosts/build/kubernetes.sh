#!/bin/bash
# Usage: kubernetes.sh FOLDER VERSION DEBIAN_PACKAGES PROGRAM...
# Wraps one version's programs as the Kubernetes project does: some as layers of images, the rest as packages.
set -euo pipefail
source "$(dirname "$0")/layer.sh"
folder=$1 version=$2 debian=$3
shift 3
arch=$(dpkg --print-architecture)
work=$folder/work
mkdir -p "$work" "$folder/packages/$arch"
cd "$work"

for program in "$@"; do
  name=$(basename "$program")
  if [[ $name == kube-* ]]; then
    install -D "$program" "$name/usr/local/bin/$name"
    pack_layer "$name" "$folder/$name"
  else
    install -D "$program" "$name/usr/bin/$name"
  fi
done

# Usage: write FILE <TEXT
write() { install -D -m 644 /dev/stdin "$1"; }

# Usage: pack NAME VERSION [DEPENDS]
pack() {
  write "$1/DEBIAN/control" <<CONTROL
Package: $1
Version: $2-1.1
Architecture: $arch
Maintainer: Metalflow lab
Description: $1 for the lab's hosts${3:+
Depends: $3}
CONTROL
  dpkg-deb -Znone --build "$1" "$folder/packages/$arch/$1_$2-1.1_$arch.deb"
}

write kubelet/lib/systemd/system/kubelet.service <<'UNIT'
[Unit]
Description=kubelet
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10

[Install]
WantedBy=multi-user.target
UNIT
write kubelet/etc/default/kubelet <<<'KUBELET_EXTRA_ARGS='
write kubelet/etc/kubernetes/manifests/.kubelet-keep </dev/null
write kubelet/DEBIAN/conffiles <<<'/etc/default/kubelet'
write kubelet/DEBIAN/postinst <<'SCRIPT'
#!/bin/sh
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
systemctl preset kubelet.service
SCRIPT
chmod 755 kubelet/DEBIAN/postinst

write kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'UNIT'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
UNIT

dpkg-deb --extract "$debian"/containernetworking-plugins_*.deb plugins
install -D -t kubernetes-cni/opt/cni/bin plugins/usr/lib/cni/{bandwidth,bridge,firewall,host-local,loopback,portmap,ptp,tuning}

pack kubernetes-cni 1.1.1
pack kubelet "$version" 'iptables, kubernetes-cni, iproute2, mount, util-linux, libc6'
pack kubeadm "$version"
pack kubectl "$version"

cd "$folder/packages"
rm -rf "$work"
# apt computes every checksum that the index names.
dpkg-scanpackages --multiversion --hash sha256 "$arch" >Packages
