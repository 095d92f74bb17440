import { openCluster } from '../../activities/kubeadm/cluster-access.js';
import { survey } from '../../activities/kubeadm/look/survey.js';
import { unlessFailing, type Clients } from '../../activities/kubeadm/node-access.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { DISRUPTION_BUDGETS, drainWarnings } from '../../domain/kubeadm/gate/drain-warnings.js';
import { patchWarnings } from '../../domain/kubeadm/patching/patch-status.js';
import { whatFirstChangeBrings } from '../../domain/kubeadm/plan/adoption.js';
import { clusterStateOf } from '../../domain/kubeadm/plan/cluster-state.js';
import { planCluster } from '../../domain/kubeadm/plan/index.js';
import { settingChanges, type SettingChange } from '../../domain/kubeadm/spec/setting-changes.js';
import { specSettingsOf } from '../../domain/kubeadm/state/goal.js';
import { describeStep, isListed } from '../../domain/kubeadm/steps/index.js';
import { stepsIn, type Plan } from '../../domain/kubeadm/steps/plan.js';
import type { HeldCluster } from '../../domain/provisioning/installer.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import { NODES, PODS } from '../../domain/resource/builtin.js';
import type { Obstacle } from '../../domain/resource/problem.js';
import { listSome } from '../../domain/resource/text.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { hostsWithoutPinning } from '../hosts/own-hosts.js';
import { previewHold } from './kubeadm-preview-hold.js';
import { assumeBlank, blankHost, refuseMissingVersion } from './kubeadm-preview-hosts.js';
import { previewPatches, type NodePatch } from './kubeadm-preview-patches.js';

export interface Preview {
  lines: string[];
  /** Those of the lines that the status will count while they run. */
  numbered?: string[];
  changes?: SettingChange[];
  patches?: NodePatch[];
  held?: { reason: string; message: string };
  warnings: string[];
  obstacle?: Obstacle;
}

/** The steps that the workflow would take now, one a line. It only reads the hosts, and pins no key. */
export function previewKubeadm(
  api: KubeApi,
  provisioning: Provisioning,
  held: HeldCluster,
  offline: boolean,
): Promise<Preview> {
  const ssh = hostsWithoutPinning(api);
  return previewOn({ api, hosts: overSsh(ssh) }, provisioning, held, offline).finally(() => ssh.close());
}

export async function previewOn(
  clients: Clients,
  provisioning: Provisioning,
  held: HeldCluster,
  offline = false,
): Promise<Preview> {
  if (held.refusal) return { lines: [], warnings: [], obstacle: held.refusal };
  const claimed = new Set(
    provisioning.status?.nodes?.filter(({ state }) => state !== 'Waiting').map(({ record }) => record),
  );
  const newNodes = held.nodes.filter(({ record }) => !claimed.has(record));
  const isAllNew = newNodes.length === held.nodes.length && held.leaving.length === 0;
  if (offline && !isAllNew) return { lines: ['Look at the hosts, and plan from what they hold'], warnings: [] };

  const settings = specSettingsOf(provisioning);
  const undialled = offline ? newNodes : [];
  const blanks = new Map(undialled.map((node) => [node.record, blankHost(node, settings)]));
  const found = await survey(clients, provisioning, held, blanks);
  const { goal, observed, seen } = found;
  const assumed = assumeBlank(observed, newNodes, settings);
  const unseen = [...undialled, ...assumed.keys()];
  const warnings = [...assumed.values()].map((cause) => `Not checked: ${cause}`);
  // A Provisioning that is made again: its Secret is there.
  if (observed.identity && isAllNew && unseen.length > 0)
    return { lines: ['Take back the running cluster that the kubeconfig Secret belongs to'], warnings };

  if (settings.adopt && !observed.identity && unseen.length > 0)
    return { lines: ['Adopt the running cluster that spec.kubeadm.adopt names'], warnings };

  const clusterState = clusterStateOf(goal, observed);
  const whole = planCluster(goal, observed);
  const { patches, obstacles } = await previewPatches(clients, held, found, whole);
  warnings.push(...patchWarnings(goal, observed));
  const hold = await previewHold(clients.api, provisioning, found);
  const plan = hold ? planCluster(goal, observed) : whole;
  const steps = stepsIn(plan).filter(isListed);
  const installs = stepsIn(whole).some(
    ({ kind }) => kind === 'prepareNode' || kind === 'upgradeKubelet' || kind === 'runKubeadmUpgrade',
  );
  const missing = installs && seen[0] && (await refuseMissingVersion(clients, held, seen[0].node, settings));
  if (missing) return { lines: [], warnings, obstacle: missing };

  const numbered = steps
    .map(describeStep)
    .map(({ summary, downtime }) => (downtime ? `${summary} (${downtime})` : summary));
  const check = `Check ${listSome(unseen.map(({ name }) => name))} (not seen yet; the steps below are for blank hosts)`;
  const { recordHolder, accepted, wanted } = clusterState;
  const more = whatFirstChangeBrings(clusterState);
  if (more) warnings.push(more);
  return {
    lines: [
      ...(unseen.length ? [check] : []),
      ...numbered,
      ...(plan.isPartial ? ['Look at the hosts again, and plan the rest'] : []),
    ],
    numbered,
    patches: patches.length ? patches : undefined,
    held: hold,
    changes: recordHolder && settingChanges(accepted.settings, wanted.settings),
    warnings: [...warnings, ...(await warnOfDrains(clients, held, whole))],
    obstacle: plan.obstacle ?? obstacles.find(({ remedy }) => remedy === 'stall') ?? obstacles[0],
  };
}

async function warnOfDrains({ hosts }: Clients, held: HeldCluster, plan: Plan): Promise<string[]> {
  const drained = stepsIn(plan).flatMap((step) =>
    step.kind === 'drainNode' ? [step.node] : 'drain' in step && step.drain ? step.nodes : [],
  );
  const via = held.nodes.find(({ record }) => record === plan.via?.record);
  if (!via || drained.length === 0) return [];
  // A step's way to the master would wait for a running command, and take its result.
  const warning = hosts.withHost(sshTargetOf(held, via), async (host) => {
    const { cluster } = await openCluster(host);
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
