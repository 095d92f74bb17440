import { readProxy } from '../../activities/kubeadm/inputs.js';
import { unlessFailing, type Clients } from '../../activities/kubeadm/node-access.js';
import { packageRepositoryOf } from '../../domain/features/kubernetes/repository.js';
import type { Settings } from '../../domain/features/pools.js';
import { refusal } from '../../domain/kubeadm/spec/refused-edits.js';
import type { HostFacts, Observed } from '../../domain/kubeadm/state/observed.js';
import { versionIn } from '../../domain/node/version.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import type { HeldCluster } from '../../domain/provisioning/installer.js';
import type { Obstacle } from '../../domain/resource/problem.js';
import { listSome } from '../../domain/resource/text.js';
import { LOGIN_REFUSED, sshTargetOf } from '../../domain/ssh/target.js';

export function blankHost({ record, address }: ClusterNode, { virtualIP }: Settings): HostFacts {
  const addresses = virtualIP
    ? [{ device: virtualIP.interface ?? 'eth0', address: virtualIP.address, prefix: 32 }]
    : [];
  const fit = {
    os: ['debian'],
    architecture: 'x86_64',
    systemd: true,
    cpus: Infinity,
    memoryMiB: Infinity,
    swapOn: false,
  };
  return {
    holds: 'nothing',
    claimed: false,
    system: { ...fit, clockSkewSeconds: 0, machineId: record, cgroupVersion: 2, listeningPorts: [], addresses },
    ip: address,
    routed: false,
    staged: [],
    changes: [],
  };
}

/**
 * A pipeline may have no route to a new host, so one that could not be looked at counts as blank. Gives those, each
 * with the cause. A refusal by the host itself stays, and needs a person.
 */
export function assumeBlank(observed: Observed, newNodes: ClusterNode[], settings: Settings): Map<ClusterNode, string> {
  const assumed = new Map<ClusterNode, string>();
  for (const node of newNodes) {
    const obstacle = observed.unreachable.get(node.record);
    if (obstacle?.reason === LOGIN_REFUSED) obstacle.remedy = 'stall';
    if (!obstacle || obstacle.remedy === 'stall') continue;
    observed.unreachable.delete(node.record);
    observed.hosts.set(node.record, blankHost(node, settings));
    assumed.set(node, obstacle.message);
  }
  return assumed;
}

/** Asks the repository from one of the hosts, which is where it has to be within reach. */
export async function refuseMissingVersion(
  { api, hosts }: Clients,
  held: HeldCluster,
  node: ClusterNode,
  settings: Settings,
): Promise<Obstacle | undefined> {
  const { version } = settings;
  const url = packageRepositoryOf(settings, version)?.url;
  if (!url) return undefined;
  const proxy = (await readProxy(api, held.revision.namespace, settings))?.settings;
  const offered = await unlessFailing(
    hosts.withHost(sshTargetOf(held, node), ({ os }) => os.packages.versionsAt(url, 'kubeadm', proxy)),
  );
  const versions = offered && [...new Set(offered.flatMap((text) => versionIn(text) ?? []))];
  if (!versions || versions.includes(version)) return undefined;
  const offer = versions.length ? `It has ${listSome(versions.toReversed(), 20)}.` : 'It has no kubeadm at all.';
  return refusal('PackageNotFound', `${url} has no Kubernetes ${version}. ${offer} Correct spec.kubeadm.version.`);
}
