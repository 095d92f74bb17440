import { BRIDGE_CONFLIST, ROUTE_PROTOCOL, ROUTES_UNIT } from '../../../domain/kubeadm/bridge.js';
import { CRI_SOCKET } from '../../../domain/kubeadm/config.js';
import { hostFactsOf } from '../../../domain/kubeadm/install-state.js';
import { KEEPALIVED_UNIT } from '../../../domain/kubeadm/keepalived.js';
import { ADMIN_CONF, PATHS, STATE, UNITS } from '../../../domain/kubeadm/paths.js';
import { isMaster, type ClusterIdentity } from '../../../domain/kubeadm/step-context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { sh } from '../../../domain/ssh/shell.js';
import { runToTheEnd, visit, type Clients } from '../node-access.js';
import { KERNEL_FILES, KUBERNETES_PACKAGES, pointStableName } from './prepare-host.js';
import { PROXY_DROP_IN } from './set-up-containerd.js';

/** From here until the member file is written, the host counts as half-made. */
export const BEGIN = sh`touch ${PATHS.begun}
rm -f ${[PATHS.member, PATHS.configured, PATHS.upgraded, PATHS.upgrading]}`;

// etcd's member is always removed through another master, so kubeadm gets no way to reach the cluster, or wait for it.
export const WIPE = sh`for unit in ${KEEPALIVED_UNIT} ${`${ROUTES_UNIT}.timer`}; do systemctl disable --now "$unit" 2>/dev/null || :; done
rm -f ${ADMIN_CONF} /etc/kubernetes/super-admin.conf
kubeadm reset --force --cri-socket ${CRI_SOCKET} --skip-phases remove-etcd-member --cleanup-tmp-dir
rm -rf /var/lib/etcd/member /var/lib/cni /run/flannel ${PATHS.routes} ${BRIDGE_CONFLIST} /etc/cni/net.d/10-flannel.conflist
for device in cni0 flannel.1; do ip link delete "$device" 2>/dev/null || :; done
ip route flush proto ${ROUTE_PROTOCOL} || :
iptables-save | grep -vE 'KUBE-|CNI-|FLANNEL|metalflow-pods' | iptables-restore || :`;

const UNIT_FILES = [`${KEEPALIVED_UNIT}.service`, `${ROUTES_UNIT}.service`, `${ROUTES_UNIT}.timer`];

// The backups go too: they hold the cluster's keys, and the host may go to someone else.
const RELEASE = [
  pointStableName(undefined),
  sh`systemctl disable --now kubelet 2>/dev/null || :
apt-mark unhold ${KUBERNETES_PACKAGES} || :
rm -f ${UNIT_FILES.map((name) => `${UNITS}/${name}`)} ${PROXY_DROP_IN} ${Object.values(KERNEL_FILES)}
rm -rf ${STATE}
systemctl daemon-reload`,
];

/** Wipes the cluster from a host. With `release`, also what was prepared for it, but for the packages. */
export function resetNode(
  clients: Clients,
  cluster: ClusterIdentity,
  node: ClusterNode,
  release: boolean,
): Promise<void> {
  return visit(clients, cluster, node, async ({ host, report, holds }) => {
    const wipe = holds === 'nothing' ? [] : [BEGIN, WIPE];
    const undo = release && hostFactsOf(report, cluster, isMaster(node)).claimed ? RELEASE : [];
    if (wipe.length + undo.length === 0) return;
    await runToTheEnd(host, { what: 'kubeadm reset', reason: 'ResetFailed', script: [...wipe, ...undo] });
  });
}
