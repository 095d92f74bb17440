# shellcheck shell=sh
# Usage: back-up.sh ARCHIVE SERIES KEEP MANIFEST RECORD [FILE]...
# Writes a checked snapshot, the cluster's keys and settings, and the files that those name, to one archive.
archive=$1 series=$2 keep=$3
[ ! -e "$archive" ] || exit 0
work=$STATE/backup-in-progress
umask 077
rm -rf "$work"
mkdir -p "$work/pki" "$work/files" "$STATE/backups"
trap 'rm -rf "$work"' EXIT
put "$work/backup.json" "$4"
put "$work/accepted.json" "$5"
shift 5

image=$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml)
etcd_tool "$image" "$work" etcdctl --endpoints https://127.0.0.1:2379 --cacert "$PKI/etcd/ca.crt" \
  --cert "$PKI/etcd/healthcheck-client.crt" --key "$PKI/etcd/healthcheck-client.key" \
  --command-timeout=15m snapshot save "$work/snapshot.db"
etcd_tool "$image" "$work" etcdutl snapshot status "$work/snapshot.db"

(cd "$PKI" && cp --parents ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key sa.key sa.pub "$work/pki")
cp /etc/kubernetes/admin.conf "$work"
for file; do cp -L --parents "$file" "$work/files"; done
cd "$work" || exit
tar -czf archive backup.json accepted.json admin.conf pki files snapshot.db
gzip --test <archive
sync archive
mv archive "$archive"
printf '%s\n' "$STATE/backups/$series"-*.tar.gz | sort -r | tail -n "+$((keep + 1))" | xargs rm -f
