# shellcheck shell=sh
# Only reads. It needs neither the API server nor crictl.
exec 2>/dev/null
set +e

# Usage: kubelet_setting NAME DEFAULT
kubelet_setting() {
  value=$(sed -n "s/\"//g; s/^$1: //p" /var/lib/kubelet/config.yaml)
  echo "${value:-$2}"
}

date +%s | lines now
df --output=pcent,ipcent /var/lib/kubelet /var/lib/containerd /var/lib/etcd | lines disks
address=$(sed -n 's/.*"ip":"\([0-9.]*\)".*/\1/p' "$STATE/member.json")
[ "$address" ] && [ -z "$(ip -4 address show to "$address")" ] && line moved yes
for name in containerd kubelet; do
  service_state "$name" | lines "state:$name"
  service_log "$name" 200 | end_of_log | lines "log:$name"
done
port=$(kubelet_setting healthzPort 10248)
if [ "$port" = 0 ]; then echo ok; else
  curl --silent --noproxy '*' --max-time 3 "http://$(kubelet_setting healthzBindAddress 127.0.0.1):$port/healthz"
fi | lines answer

[ -e /etc/kubernetes/admin.conf ] && line master yes && service_is_running containerd || exit 0
running_ids=$(ctr tasks list | sed -n 's/ .* RUNNING.*//p') log_folder=$(kubelet_setting podLogsDir /var/log/pods)
# shellcheck disable=SC2086 # Several names.
for id in $(containers_of $STATIC_PODS); do ctr containers info "$id"; done | awk -F '"' '
  $2 == "ID" { id = $4 }
  $2 == "io.kubernetes.container.name" { name = $4 }
  $2 == "io.kubernetes.pod.uid" { pod = $4 }
  $2 == "CreatedAt" && $4 > newest[name] { newest[name] = $4; row[name] = name " " $4 " " id " " pod }
  END { for (name in row) print row[name] }
' | while read -r name created id pod; do
  # The kubelet numbers a container's logs by its restarts.
  logs=$(printf '%s\n' "$log_folder"/*"_$pod/$name"/*.log | sort -rV)
  newest=$(echo "$logs" | { read -r file && echo "${file##*/}"; })
  case $running_ids in *"$id"*) running=yes ;; *) running=no ;; esac
  line "state:$name" "$running $(date -d "$created" +%s) ${newest%.log} $id"
  # A container that is only just starting has yet to log, and the one before it says why it ended.
  echo "$logs" | while read -r file; do tail -n 200 "$file" | grep -a . && break; done | cut -d ' ' -f 4- | end_of_log | lines "log:$name"
done
exit 0
