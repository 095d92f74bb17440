#!/bin/bash
# Usage: install.sh MASTER [WORKER...]
# A kubeadm install as a person would script it, with no checks and no way to resume: the baseline for Metalflow's.
# Settings: SSH_KEY, VERSION, PACKAGE_URL, IMAGE_REPOSITORY, ETCD_TAG, and CONFIG (more documents for kubeadm).
set -euo pipefail
hosts=("$@") master=$1

# shellcheck source=/dev/null
. "$(dirname "$0")/on.sh"

prepare() {
  local index=$1 peer routes=
  for peer in "${!hosts[@]}"; do
    [ "$peer" = "$index" ] || routes+="ip route add 10.244.$peer.0/24 via ${hosts[peer]};"
  done
  on "${hosts[index]}" <<SCRIPT
curl -fsSo /etc/apt/keyrings/kubernetes.asc ${PACKAGE_URL}Release.key
echo 'deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $PACKAGE_URL /' >/etc/apt/sources.list.d/kubernetes.list
apt-get -q update
DEBIAN_FRONTEND=noninteractive apt-get -qy -o Dpkg::Options::=--force-confold install containerd {kubelet,kubeadm,kubectl}=$VERSION-1.1
apt-mark hold kubelet kubeadm kubectl

pause=\$(kubeadm config images list --kubernetes-version $VERSION --image-repository $IMAGE_REPOSITORY | grep /pause:)
sed -i -e 's#/usr/lib/cni#/opt/cni/bin#' -e "/^\[plugins.\"io.containerd.grpc.v1.cri\"\]/a sandbox_image = \"\$pause\"" /etc/containerd/config.toml
cat >>/etc/containerd/config.toml <<TOML
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
TOML
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-bridge.conflist <<JSON
{ "cniVersion": "1.0.0", "name": "bridge", "plugins": [{ "type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": { "type": "host-local", "subnet": "10.244.$index.0/24" } }] }
JSON
systemctl restart containerd

echo 'KUBELET_EXTRA_ARGS=--node-ip=${hosts[index]}' >/etc/default/kubelet
sysctl net.ipv4.ip_forward=1
$routes
SCRIPT
}

# Usage: together COMMAND ARGUMENT... Runs the command once for each argument, all at the same time.
together() {
  local command=$1 argument job jobs=()
  shift
  for argument in "$@"; do
    "$command" "$argument" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
}

together prepare "${!hosts[@]}"

on "$master" <<SCRIPT
cat >kubeadm.yaml <<'YAML'
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: { advertiseAddress: $master }
nodeRegistration: { taints: [] }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$VERSION
imageRepository: $IMAGE_REPOSITORY
etcd: { local: { imageTag: $ETCD_TAG } }
networking: { podSubnet: 10.244.0.0/16 }
---
$CONFIG
YAML
kubeadm init --config kubeadm.yaml --skip-token-print
install -D /etc/kubernetes/admin.conf /root/.kube/config
SCRIPT

# With a discovery file, as Metalflow joins. Discovery by token would wait for the cluster to sign its description.
token=$(on "$master" <<<'kubeadm token create')
discovery=$(on "$master" <<<"kubectl get --namespace kube-public configmap/cluster-info -o jsonpath='{.data.kubeconfig}'")
join() {
  on "$1" <<SCRIPT
echo '$discovery' >discovery.conf
kubeadm join --discovery-file discovery.conf --tls-bootstrap-token $token
SCRIPT
}
together join "${hosts[@]:1}"

on "$master" <<SCRIPT
kubectl wait --timeout=10m --for=condition=Ready nodes --all
kubectl wait --timeout=10m --for=condition=Available --namespace kube-system deployment/coredns
pause=\$(kubeadm config images list --config kubeadm.yaml | grep /pause:)
for node in \$(kubectl get nodes -o jsonpath='{..metadata.name}'); do
  kubectl run "probe-\$node" --image "\$pause" --overrides "{\"spec\": {\"nodeName\": \"\$node\"}}"
done
kubectl wait --timeout=10m --for=condition=Ready pods --all
kubectl delete pods --all --grace-period=0 --force
kubectl get nodes
SCRIPT
