import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { survey } from '../../activities/kubeadm/survey.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import type { HostFacts } from '../../domain/kubeadm/facts.js';
import { planCluster } from '../../domain/kubeadm/plan/index.js';
import { settingsOf, type Settings } from '../../domain/kubeadm/settings.js';
import { describeStep } from '../../domain/kubeadm/steps.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import type { HeldCluster } from '../../domain/provisioning/installer.js';
import { parseProvisioning } from '../../domain/provisioning/parse.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import type { KubeObject, ObjectName, ResourceType } from '../../domain/resource/object.js';
import type { Obstacle } from '../../domain/resource/problem.js';
import { listSome } from '../../domain/resource/text.js';

/** The SSH layer stores host keys through `update`, which here only reads. */
function withoutUpdates(api: KubeApi): KubeApi {
  const update = (type: ResourceType, name: ObjectName): Promise<KubeObject | undefined> => api.get(type, name);
  return Object.assign(Object.create(api) as KubeApi, { update });
}

function blankHost({ record, address }: ClusterNode, { virtualIP }: Settings): HostFacts {
  const addresses = virtualIP
    ? [{ device: virtualIP.interface ?? 'eth0', address: virtualIP.address, prefix: 32 }]
    : [];
  const fit = { os: ['debian'], architecture: 'x86_64', systemd: true, cpus: Infinity, memoryMiB: Infinity };
  return {
    holds: 'nothing',
    claimed: false,
    system: { ...fit, clockSkewSeconds: 0, machineId: record, cgroupVersion: 2, listeningPorts: [], addresses },
    ip: address,
    routed: false,
    staged: [],
  };
}

/**
 * The steps that the workflow would take now, one a line. It reads the hosts that the cluster holds already, dials no
 * other, and writes nothing.
 */
export async function previewKubeadm(
  api: KubeApi,
  provisioning: Provisioning,
  cluster: HeldCluster,
): Promise<{ lines: string[]; warnings: string[]; obstacle?: Obstacle }> {
  if (cluster.refusal || cluster.awaitsHosts) return { lines: [], warnings: [], obstacle: cluster.refusal };
  const [{ spec, nodes }, { status = {} }] = [parseProvisioning(provisioning), provisioning];
  if (!spec.kubeadm) return { lines: [], warnings: [] };
  const settings = settingsOf(spec.kubeadm, spec.PodSubnet);
  const held = new Set(status.nodes?.filter(({ state }) => state !== 'Waiting').map(({ record }) => record));
  const unseen = cluster.nodes.filter(({ record }) => !held.has(record));
  const assumed = new Map(unseen.map((node) => [node.record, blankHost(node, settings)]));
  const ssh = new SshHosts(withoutUpdates(api));
  const request = { cluster, settings, nodes, identity: status.kubeadm?.identity, preview: { assumed } };
  const { goal, facts } = await survey({ api, ssh }, request).finally(() => ssh.close());

  // A Provisioning that is made again: its Secret is there, and none of its hosts has been seen.
  if (facts.identity && unseen.length === cluster.nodes.length && cluster.leaving.length === 0) {
    return { lines: ['Take back the running cluster that the kubeconfig Secret belongs to'], warnings: [] };
  }
  const { steps, obstacle } = planCluster(goal, facts);
  const lines = steps
    .map(describeStep)
    .map(({ summary, downtime }) => (downtime ? `${summary} (${downtime})` : summary));
  const check = `Check ${listSome(unseen.map(({ name }) => name))} (not dialled yet; the steps below are for blank hosts)`;
  return { lines: unseen.length ? [check, ...lines] : lines, warnings: [], obstacle };
}
