# shellcheck shell=sh
# Usage: issue-server-certificate.sh CONFIG
# kubeadm makes a certificate only where there is none. The API server holds the old one until the new one is there.
put "$STATE/kubeadm.yaml.certificate" "$1"
cd "$PKI" || exit
for file in apiserver.crt apiserver.key; do [ ! -e "$file" ] || mv "$file" "$file.old"; done
if ! kubeadm init phase certs apiserver --config "$STATE/kubeadm.yaml.certificate"; then
  for file in apiserver.crt apiserver.key; do mv "$file.old" "$file"; done
  exit 1
fi
rm -f apiserver.crt.old apiserver.key.old
