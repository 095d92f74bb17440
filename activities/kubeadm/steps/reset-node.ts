import { ROUTES_UNIT } from '../../../domain/kubeadm/network/bridge.js';
import { hostFactsOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { KEEPALIVED_UNIT } from '../../../domain/kubeadm/keepalived.js';
import { PROXY_DROP_IN, UNITS } from '../../../domain/node/paths.js';
import { PREPARATION_FILES } from '../../../domain/kubeadm/preparation.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { withInspectedHost, type HostAccess } from '../node-access.js';
import { dropRegistries } from './set-up-containerd.js';

const PREPARED_FILES = [
  ...[`${KEEPALIVED_UNIT}.service`, `${ROUTES_UNIT}.service`, `${ROUTES_UNIT}.timer`].map((name) => `${UNITS}/${name}`),
  ...PREPARATION_FILES,
  PROXY_DROP_IN,
];

/** Wipes the cluster from a host. With `release`, also what was prepared for it, but for the packages. */
export function resetNode(cluster: HostAccess, node: ClusterNode, release: boolean): Promise<void> {
  return withInspectedHost(cluster, node, async ({ host, report, holds }) => {
    const wipe = holds !== 'nothing';
    const undoes = release && hostFactsOf(report, cluster, isMaster(node)).claimed;
    if (undoes) await dropRegistries(host);
    if (wipe || undoes) await host.kubeadm.reset({ wipe, release: undoes ? PREPARED_FILES : undefined });
  });
}
