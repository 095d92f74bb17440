import { withCluster } from '../activities/kubeadm/cluster-access.js';
import { unlessFailing, type Clients } from '../activities/kubeadm/node-access.js';
import { survey } from '../activities/kubeadm/survey.js';
import { overSsh } from '../adapters/kubeadm/ssh-hosts.js';
import type { KubeApi } from '../adapters/kubernetes/api.js';
import { SshHosts } from '../adapters/ssh/hosts.js';
import { DISRUPTION_BUDGETS, drainWarnings } from '../domain/kubeadm/drain-warnings.js';
import type { HostFacts } from '../domain/kubeadm/facts.js';
import { specSettingsOf } from '../domain/kubeadm/goal.js';
import { planCluster } from '../domain/kubeadm/plan/index.js';
import type { Settings } from '../domain/kubeadm/settings.js';
import { describeStep } from '../domain/kubeadm/step-text.js';
import { stepsIn, type Plan, type Step } from '../domain/kubeadm/steps.js';
import type { ClusterNode } from '../domain/provisioning/cluster.js';
import type { HeldCluster } from '../domain/provisioning/installer.js';
import type { Provisioning } from '../domain/provisioning/schema.js';
import { NODES, PODS } from '../domain/resource/builtin.js';
import type { KubeObject, ObjectName, ResourceType } from '../domain/resource/object.js';
import type { Obstacle } from '../domain/resource/problem.js';
import { listSome } from '../domain/resource/text.js';

interface KubeadmPreview {
  lines: string[];
  warnings: string[];
  obstacle?: Obstacle;
}

/** These only keep the books of a change. */
const UNLISTED: Step['kind'][] = ['record', 'settle', 'publishSettings'];

/** The SSH layer stores host keys through `update`, which here only reads. */
function withoutUpdates(api: KubeApi): KubeApi {
  const update = (type: ResourceType, name: ObjectName): Promise<KubeObject | undefined> => api.get(type, name);
  return Object.assign(Object.create(api) as KubeApi, { update });
}

function blankHost({ record, address }: ClusterNode, { virtualIP }: Settings): HostFacts {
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
 * The steps that the workflow would take now, one a line. It reads the hosts that the cluster holds already, dials no
 * other, and writes nothing.
 */
export function previewKubeadm(api: KubeApi, provisioning: Provisioning, held: HeldCluster): Promise<KubeadmPreview> {
  const ssh = new SshHosts(withoutUpdates(api));
  return previewOn({ api, hosts: overSsh(ssh) }, provisioning, held).finally(() => ssh.close());
}

export async function previewOn(
  clients: Clients,
  provisioning: Provisioning,
  held: HeldCluster,
): Promise<KubeadmPreview> {
  if (held.refusal) return { lines: [], warnings: [], obstacle: held.refusal };
  const claimed = new Set(
    provisioning.status?.nodes?.filter(({ state }) => state !== 'Waiting').map(({ record }) => record),
  );
  const unseen = held.nodes.filter(({ record }) => !claimed.has(record));
  const settings = specSettingsOf(provisioning);
  const { goal, facts } = await survey(
    clients,
    provisioning,
    held,
    new Map(unseen.map((node) => [node.record, blankHost(node, settings)])),
  );

  // A Provisioning that is made again: its Secret is there, and none of its hosts has been seen.
  if (facts.identity && unseen.length === held.nodes.length && held.leaving.length === 0) {
    return { lines: ['Take back the running cluster that the kubeconfig Secret belongs to'], warnings: [] };
  }
  const plan = planCluster(goal, facts);
  const lines = stepsIn(plan)
    .filter(({ kind }) => !UNLISTED.includes(kind))
    .map(describeStep)
    .map(({ summary, downtime }) => (downtime ? `${summary} (${downtime})` : summary));
  if (unseen.length)
    lines.unshift(
      `Check ${listSome(unseen.map(({ name }) => name))} (not dialled yet; the steps below are for blank hosts)`,
    );
  if (plan.isPartial) lines.push('Look at the hosts again, and plan the rest');
  return {
    lines,
    warnings: await warnOfDrains(clients, { ...held, identity: facts.identity }, plan),
    obstacle: plan.obstacle,
  };
}

async function warnOfDrains(
  { hosts }: Clients,
  held: HeldCluster & { identity?: string },
  plan: Plan,
): Promise<string[]> {
  const drained = stepsIn(plan).flatMap((step) =>
    step.kind === 'drain' ? [step.node] : step.kind === 'upgradeKubelets' && step.drain ? step.nodes : [],
  );
  const via = held.nodes.find(({ record }) => record === plan.via?.record);
  if (!via || drained.length === 0) return [];
  const warning = withCluster({ ...held, hosts, via }, async ({ cluster }) => {
    const budgets = await cluster.list(DISRUPTION_BUDGETS);
    if (budgets.length === 0) return [];
    return drainWarnings(
      drained.map(({ name }) => name),
      await cluster.list(NODES),
      await cluster.list(PODS),
      budgets,
    );
  });
  return (await unlessFailing(warning)) ?? [];
}
