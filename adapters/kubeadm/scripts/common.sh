# shellcheck shell=sh
# Comes before each of the other scripts in this folder, after the OS's own functions.

STATE=/var/lib/metalflow/kubeadm
CHANGES=$STATE/changes COMMANDS=/var/lib/metalflow/commands
export FILES=/etc/metalflow/files PKI=/etc/kubernetes/pki CONTAINERD_NAMESPACE=k8s.io
ROTATION=$PKI/rotation
MANIFESTS=/etc/kubernetes/manifests
REPLACEMENT=$STATE/replacement REPLACEMENT_TIMER=metalflow-replace-control-plane
export STATIC_PODS='etcd kube-apiserver kube-controller-manager kube-scheduler'

# A proxy in root's environment would end up in the static pods, and catch their calls to each other.
unset HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy KUBECONFIG

# Another installer may have left its own kubeadm in /usr/local/bin. A trial of the next version names its own folder.
PROGRAMS=/usr/bin
kubeadm() { PATH=$PROGRAMS:$PATH command kubeadm "$@"; }

# Usage: field NAME <VALUE. A part of a report, byte for byte.
field() { printf '%s %s\n' "$1" "$(base64 -w 0)"; }

# Usage: lines NAME <TEXT, or line NAME TEXT. The same for text. They start no program, which is most of a report's cost.
lines() {
  printf '%s\n' "$1"
  while IFS= read -r row || [ "$row" ]; do line "$1" "$row"; done
}
line() { printf '%s >%s\n' "$1" "$2"; }

# The part of a report that tells a node from a copy of its disk.
identify() {
  for name in member.json hardware.json; do lines "$name" <"$STATE/$name"; done
  print_hardware
}

print_hardware() {
  lines uuid </sys/class/dmi/id/product_uuid
  # A bridge's MAC is made from the machine ID, a BMC's USB NIC has the same one everywhere, and a random one changes.
  for nic in /sys/class/net/*; do
    cd -P "$nic" || continue
    case $PWD in
      */usb*) continue ;;
      */virtual/net/eth*) ;;
      */virtual/*) continue ;;
    esac
    read -r assigned <addr_assign_type && [ "$assigned" = 1 ] && continue
    { read -r mac <bonding_slave/perm_hwaddr || read -r mac <address; } && echo "$mac"
  done | lines macs
}

# Usage: is_running NAME. Whether a long command of that name lasts.
is_running() { [ -e "$COMMANDS/$1/lock" ] && ! flock -n -s "$COMMANDS/$1/lock" true; }

# Usage: end_of_log <LOG. Its last lines, without the stack trace or the help text that may follow an error.
end_of_log() { grep -avE '^(  |$|Usage:|goroutine [0-9]|created by |\[signal |[^ ]+\(.*\)$)|\.go:[0-9]+( \+0x.*)?$' | tail -n 6; }

# Usage: put FILE TEXT. Writes the whole file or none of it. printf is built in, so the text shows in no process list.
put() {
  (umask 077 && printf %s "$2" >"$1.new")
  sync -d "$1.new"
  mv "$1.new" "$1"
}

# Usage: place_files [replace|keep PATH BASE64]... With "keep", a file that is there stays.
place_files() {
  while [ "$#" -gt 0 ]; do
    if [ "$1" = replace ] || [ ! -e "$2" ]; then
      mkdir -p "$(dirname "$2")"
      (umask 077 && printf %s "$3" | base64 -d >"$2.new")
      [ ! -e "$2" ] || chmod --reference="$2" "$2.new"
      mv "$2.new" "$2"
    fi
    shift 3
  done
}

# Usage: without_pki COMMAND... `kubeadm init` takes a worker's lone ca.crt for an external CA, and refuses to go on.
without_pki() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  PATH=$PROGRAMS:$PATH unshare --mount sh -c '[ ! -d "$PKI" ] || mount -t tmpfs none "$PKI"; exec "$@"' sh "$@"
}

# Usage: collect_patches FOLDER USERS_FOLDER KUBELET_PATCH. kubeadm applies patches by name, and "#" sorts first.
collect_patches() {
  rm -rf "$1"
  install -d -m 700 "$1"
  [ -z "$2" ] || cp -RL "$2/." "$1"
  put "$1/kubeletconfiguration#pool+merge.json" "$3"
}

# Usage: containers_of POD...
containers_of() {
  # shellcheck disable=SC2046 # One filter for each, with no space in it.
  ctr containers list --quiet $(printf 'labels."io.kubernetes.container.name"==%s,labels."io.kubernetes.pod.namespace"==kube-system\n' "$@")
}

# Usage: stop_static_pods [NAMES [GRACE_SECONDS]]. Ends the control plane's containers, or only these. A kubelet that runs
# starts them again.
stop_static_pods() {
  # shellcheck disable=SC2086 # Several names.
  ids=$(containers_of ${1:-$STATIC_PODS})
  grace=${2:-5}
  for signal in TERM KILL; do
    for id in $ids; do ctr tasks kill --signal "$signal" "$id" 2>/dev/null || :; done
    for _ in $(seq $((grace * 4))); do
      [ "$ids" ] && ctr tasks list | grep RUNNING | grep -qF "$ids" || return 0
      sleep 0.25
    done
    grace=5
  done
}

# Usage: stop_control_plane ALONE [NAMES]. Also stops the kubelet, which would wait 10 s to start a pod in place of one that
# it has seen end. Each goes before what it is a client of, since open watches keep a server alive until it is killed.
stop_control_plane() {
  pause_service kubelet
  for pod in kube-scheduler kube-controller-manager kube-apiserver etcd; do
    case " ${2:-$STATIC_PODS} " in *" $pod "*) ;; *) continue ;; esac
    seconds=5
    # A load balancer may need the whole delay to turn away from this master. An only one has stopped listening by then.
    if [ "$pod" = kube-apiserver ]; then
      if [ "$1" ]; then seconds=1; elif [ "$(flag_of "$pod" shutdown-delay-duration)" ]; then seconds=30; fi
    fi
    stop_static_pods "$pod" "$seconds"
  done
}

# Usage: restart_control_plane ALONE [NAMES]. The kubelet's restart also ends any back-off. And a kubelet that has not
# reached an API server since it started never replaces a static pod, whatever becomes of the manifest.
restart_control_plane() {
  trap 'restart_service kubelet' EXIT
  stop_control_plane "$@"
}

# Usage: renew_certificates CONFIG
renew_certificates() {
  put "$STATE/kubeadm.yaml.renewal" "$1"
  kubeadm certs renew all --config "$STATE/kubeadm.yaml.renewal"
  if is_between_cas; then trust_in_kubeconfigs; fi
}

# Usage: flag_of POD NAME. Its value in that static pod's manifest, where the last one counts.
flag_of() { sed -nE "s/^ *- *[\"']?--$2=([^\"' ]*).*/\1/p" "$MANIFESTS/$1.yaml" 2>/dev/null | tail -n 1; }

# Where the API server of this master listens.
local_api() {
  bound=$(flag_of kube-apiserver bind-address) port=$(flag_of kube-apiserver secure-port)
  case $bound in '' | 0.0.0.0 | *[!0-9.]*) bound=127.0.0.1 ;; esac
  echo "$bound:${port:-6443}"
}

api_url() { echo "https://$(flag_of kube-apiserver advertise-address):$(flag_of kube-apiserver secure-port)"; }

# Usage: with_login_in PEM <KUBECONFIG
with_login_in() { sed -E "s#^( *client-(certificate|key))(-data)?: .*#\\1: $1#"; }

# Names the kubeconfig with which kubeadm calls the API on a master. The administrators' binding may have been deleted.
own_kubeconfig() {
  if curl --fail --silent --noproxy '*' --max-time 10 --output /dev/null --cacert "$PKI/ca.crt" --cert "$STATE/login.pem" "$(api_url)/api/v1/namespaces/kube-system"; then
    put "$STATE/login.conf" "$(with_login_in "$STATE/login.pem" </etc/kubernetes/admin.conf)"
    echo "$STATE/login.conf"
  else
    echo /etc/kubernetes/admin.conf
  fi
}

# Usage: give_kubelet_login PEM. The kubelet rotates this certificate as one of its own, so it must lie behind the link.
give_kubelet_login() {
  current=/var/lib/kubelet/pki/kubelet-client-current.pem
  file=${current%current.pem}$(date +%Y-%m-%d-%H-%M-%S).pem
  mkdir -p "${current%/*}"
  put "$file" "$1"
  ln -sfn "$file" "$current"
  put /etc/kubernetes/kubelet.conf "$(with_login_in "$current" </etc/kubernetes/kubelet.conf)
"
}

# True while a master trusts both the old CA and the new one.
is_between_cas() { [ -e "$ROTATION/signing.crt" ] && [ "$(grep -c 'BEGIN CERTIFICATE' "$PKI/ca.crt")" -gt 1 ]; }

# Usage: with_signing_ca <MANIFEST. The controller manager does not start if the file that it signs with holds two CAs.
with_signing_ca() {
  if is_between_cas; then from=$PKI/ca.crt to=$ROTATION/signing.crt; else from=$ROTATION/signing.crt to=$PKI/ca.crt; fi
  sed "s#\(--cluster-signing-cert-file=\)$from#\1$to#"
}

# kubeadm puts only the first CA of ca.crt into a kubeconfig.
trust_in_kubeconfigs() {
  for name in admin super-admin controller-manager scheduler kubelet; do
    file=/etc/kubernetes/$name.conf
    [ ! -e "$file" ] || put "$file" "$(sed "s#\(certificate-authority-data:\).*#\1 $(base64 -w 0 "$PKI/ca.crt")#" "$file")
"
  done
}

# Where this master's etcd takes clients.
etcd_url() {
  flag_of etcd listen-client-urls | tr , '\n' | sed 's/0\.0\.0\.0/127.0.0.1/' | grep -m 1 '^https' || echo https://127.0.0.1:2379
}

# Usage: etcd_tool IMAGE FOLDER COMMAND... Runs one of etcd's tools, which sees FOLDER and the certificates.
etcd_tool() {
  tool_image=$1 tool_folder=$2
  shift 2
  mkdir -p "$PKI"
  ctr run --rm --net-host --mount "type=bind,src=$tool_folder,dst=$tool_folder,options=rbind:rw" \
    --mount "type=bind,src=$PKI,dst=$PKI,options=rbind:ro" "$tool_image" "metalflow-$$-$(date +%s%N)" "$@"
}

# The gate's scripts and its timer take turns.
lock_changes() {
  mkdir -p "$CHANGES"
  exec 6>"$STATE/changes.lock"
  flock 6
}

# Usage: replaced_files FOLDER. The files of a change that differ from their kept copies.
replaced_files() {
  while read -r file; do
    # shellcheck disable=SC2002 # A file in /proc has the size 0, and cmp would trust that.
    if [ -e "$1/files$file" ]; then cat "$file" 2>/dev/null | cmp -s "$1/files$file" - && [ -e "$file" ] || echo "$file"; elif [ -e "$file" ]; then echo "$file"; fi
  done <"$1/paths"
}

drop_change() {
  disarm_timer "metalflow-put-back-$1"
  # The state goes first, since a folder that lacks it counts as none.
  rm -f "$CHANGES/$1/state"
  rm -rf "${CHANGES:?}/$1"
}

drop_all_changes() {
  for folder in "$CHANGES"/*/; do
    if [ -d "$folder" ]; then drop_change "$(basename "$folder")"; fi
  done
}

drop_replacement() {
  rm -f "$REPLACEMENT/stage"
  disarm_timer "$REPLACEMENT_TIMER"
  rm -rf "$REPLACEMENT"
}

# The lock shows that the run's processes are still there, so the number is not that of another group.
stop_prefetch() {
  while is_running prefetch; do
    group=$(cat "$COMMANDS/prefetch/latest/group" 2>/dev/null) && [ "$group" ] && kill -s KILL -- "-$group" 2>/dev/null || :
    sleep 0.1
  done
  rm -rf /var/lib/metalflow-prefetch
}

# From here until finish_node, the host counts as half-made.
begin_node() {
  touch "$STATE/begun"
  drop_all_changes
  drop_replacement
  for name in member.json login.pem configured upgraded upgrading accepted.json snapshot-for as-adopted baseline.json upgrade.json prefetch.json hardware.json move.json; do rm -f "$STATE/$name"; done
}

# Usage: finish_node MEMBER CONFIGURED RECORD. Only a master has a record.
finish_node() {
  [ -z "$3" ] || put "$STATE/accepted.json" "$3"
  put "$STATE/configured" "$2"
  # After a power cut, the mark must not be there without the files that kubeadm wrote.
  sync -f /etc/kubernetes /var/lib/kubelet
  put "$STATE/member.json" "$1"
  sync -d "$STATE"
}

# etcd's member is always removed through another master, so kubeadm gets no way to reach the cluster, or wait for it.
wipe_node() {
  stop_prefetch
  stop_service metalflow-keepalived
  stop_service metalflow-routes.timer
  rm -f /etc/kubernetes/admin.conf /etc/kubernetes/admin.conf.after-join /etc/kubernetes/super-admin.conf
  # The reset would also delete the user's own static pods, such as a load balancer for the API.
  own=$STATE/own-static-pods
  mkdir -p "$own" /etc/kubernetes/manifests
  cp -a /etc/kubernetes/manifests/. "$own"
  for name in $STATIC_PODS; do rm -f "$own/$name.yaml"; done
  kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock --skip-phases remove-etcd-member --cleanup-tmp-dir
  cp -a "$own/." /etc/kubernetes/manifests
  rm -rf "$own"
  rm -rf /var/lib/etcd/member /var/lib/cni /run/flannel "$STATE/routes.sh"
  rm -f /etc/cni/net.d/10-metalflow-bridge.conflist /etc/cni/net.d/10-flannel.conflist
  for device in cni0 flannel.1; do ip link delete "$device" 2>/dev/null || :; done
  ip route flush proto 177 || :
  iptables-save | grep -vE 'KUBE-|CNI-|FLANNEL|metalflow-pods' | iptables-restore || :
}

# Usage: start_afresh WIPE. It runs under the host's lock, and ends an attempt that another has overtaken.
start_afresh() {
  if [ -e "$STATE/member.json" ] && [ -e /etc/kubernetes/kubelet.conf ]; then exit 0; fi
  begin_node
  [ -z "$1" ] || wipe_node
  # A disk of etcd's own is empty but for this, which kubeadm takes for data. fsck makes it again if it needs it.
  rmdir /var/lib/etcd/lost+found 2>/dev/null || :
  enable_service kubelet
}

STABLE_NAME=kubernetes-api.metalflow.internal

# Usage: point_stable_name [ADDRESS [ROOT]]. cloud-init may write /etc/hosts anew from its template at each boot.
point_stable_name() {
  line=${1:+$1 $STABLE_NAME}
  for file in "${2-}/etc/hosts" "${2-}/etc/cloud/templates/hosts.debian.tmpl"; do
    if [ ! -f "$file" ] || [ "$(grep -F "$STABLE_NAME" "$file")" = "$line" ]; then continue; fi
    # Another tool may have put further names on our line.
    rest=$(sed -E "/$STABLE_NAME/{s/[[:space:]]+$STABLE_NAME//; /^[[:space:]]*[0-9.]+[[:space:]]*$/d}" "$file")
    if [ "$line" ]; then printf '%s\n%s\n' "$rest" "$line"; else printf '%s\n' "$rest"; fi >"$file"
  done
}
