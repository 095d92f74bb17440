# shellcheck shell=sh
# Usage: read-snapshot.sh NODE PEER_URL REQUEST IMAGE TOOL. Makes etcd's data from the unpacked backup.
work=$STATE/restore-in-progress
# The jump in revision tells every client that watches the cluster that what it has cached is void.
etcd_tool "$4" "$work" "$5" snapshot restore "$work/snapshot.db" --data-dir "$work/etcd" --name "$1" \
  --initial-cluster "$1=$2" --initial-advertise-peer-urls "$2" --initial-cluster-token "$3" \
  --bump-revision 1000000000 --mark-compacted
