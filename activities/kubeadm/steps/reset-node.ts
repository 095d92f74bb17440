import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { defaultSettings } from '../../../domain/features/settings.js';
import { hostFactsOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { ROUTES_UNIT } from '../../../domain/kubeadm/network/bridge.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import { BOOT, BOOT_LOADER, isKernelItem, type Process } from '../../../domain/node/items.js';
import { isWithin, STATE, UNITS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { withInspectedHost, type HostAccess } from '../node-access.js';
import { applyItems, type Picks } from '../node/apply.js';
import { inspectNode, type Inspection } from '../node/inspect.js';

const BRIDGE_UNITS = [`${ROUTES_UNIT}.service`, `${ROUTES_UNIT}.timer`].map((name) => `${UNITS}/${name}`);

/** Wipes the cluster from a host. With `release`, also what was prepared for it, but for the packages. */
export function resetNode(cluster: HostAccess, node: ClusterNode, release: boolean): Promise<void> {
  return withInspectedHost(cluster, node, async ({ host, report, holds }) => {
    const wipe = holds !== 'nothing';
    const undoes = release && hostFactsOf(report, cluster, isMaster(node)).claimed;
    const ours = undoes ? [...(await undoSettings(host)), ...BRIDGE_UNITS] : undefined;
    if (wipe || undoes) await host.kubeadm.reset({ wipe, release: ours });
  });
}

/**
 * Takes the host to where a spec with no settings would have it, and gives the files of ours that are left. Those go
 * after the wipe, which still needs the units to stop their services.
 */
async function undoSettings(host: KubeadmHost): Promise<string[]> {
  const description = { isMaster: false, isMember: false, isReleased: true };
  const inspect = (): Promise<Inspection> => inspectNode(host, defaultSettings(), description);
  const picks: Picks = (item) =>
    item.kind === 'file'
      ? item.component === 'host' && ![UNITS, STATE].some((folder) => isWithin(item.path, folder))
      : isKernelItem(item) && item.isUndo === true;
  // A running containerd would go on pulling with the logins.
  const restarts = async (process: Process): Promise<boolean> =>
    process === BOOT_LOADER || (process !== BOOT && host.os.services.isRunning(process));
  await applyItems({ host, inspect, readProxy: () => Promise.resolve(undefined) }, { picks, restarts });
  return (await inspect()).items.flatMap((item) => (item.kind === 'file' && !item.isShared ? item.path : []));
}
