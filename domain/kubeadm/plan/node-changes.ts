import { keepsSwap } from '../../features/kubeadm-config/config.js';
import { settingsOn } from '../../features/pools.js';
import { transitionsOf } from '../../features/render.js';
import { settingsByComponent } from '../../features/settings.js';
import { greatestDisruption, type Difference, type Disruption } from '../../node/diff.js';
import type { Component } from '../../node/items.js';
import { namesOfDifferences, needsGate } from '../../node/repair.js';
import { changedPaths } from '../../resource/documents.js';
import { digestsOn, type HashedSettings } from '../state/hashes.js';
import type { Step } from '../steps/index.js';
import { batchesOf, isWell, type ClusterState } from './cluster-state.js';
import { mastersOf, nodesOf, workersOf, type Joined } from './roster.js';

/** One component of the cluster's nodes, on its way to the chosen settings. */
export interface ComponentChange {
  component: Component;
  clusterState: ClusterState;
  chosen: HashedSettings;
}

const digestOn = ({ component, chosen }: ComponentChange, { node }: Joined): string =>
  digestsOn(chosen, node.name)[component];

/** The node is to get the very settings that are accepted for it already. */
const isAcceptedOn = (change: ComponentChange, member: Joined): boolean =>
  digestsOn(change.clusterState.applied, member.node.name)[change.component] === digestOn(change, member);

/** Whether a node still lacks a component's settings, passed or not. */
export function lacksSettings(change: ComponentChange, member: Joined): boolean {
  const { component, chosen, clusterState } = change;
  const { node, host, membership } = member;
  const { applied, accepted } = clusterState;
  const [before, after] = [digestsOn(applied, node.name), digestsOn(chosen, node.name)];
  if (component === 'host')
    return (
      host.preparation !== after.host || (host.system.swapOn && !keepsSwap(settingsOn(chosen.settings, node.name)))
    );
  if (component === 'controlPlane' && !node.controlPlane) return false;
  const isChanged = before[component] !== after[component];
  // kube-proxy's settings lie in the cluster, so no node falls behind in them.
  if (component === 'kubeProxy')
    return isChanged && [chosen, accepted].every(({ settings }) => settings.kubeProxy !== false);
  // A node that was away for a change has each of its files compared.
  return isChanged || ![before.configuration, after.configuration].includes(membership.configuration ?? '');
}

function gatedDriftOn({ component }: ComponentChange, { host }: Joined): Difference[] {
  return host.differences?.filter((each) => each.component === component && needsGate(each)) ?? [];
}

function isRepairDue(change: ComponentChange, member: Joined): boolean {
  return change.clusterState.goal.allowed.has('repairDrift') && gatedDriftOn(change, member).length > 0;
}

function hasPassed(change: ComponentChange, member: Joined): boolean {
  return member.host.changes.some(
    ({ component, digest, state }) =>
      component === change.component && digest === digestOn(change, member) && state === 'passed',
  );
}

/** The paths of the settings in which a component of this node is to change. */
export function settingsChangedOn(name: string, { component, chosen, clusterState }: ComponentChange): string[] {
  const [before, after] = [clusterState.accepted, chosen].map(
    ({ settings }) => settingsByComponent(settingsOn(settings, name))[component],
  );
  return changedPaths(before, after);
}

/** The nodes that a component's settings go to, in batches, and those that have to wait for a window. */
export function changeStepsOf(change: ComponentChange): { steps: Step<'changeNode'>[]; deferred: Joined[] } {
  const { component, chosen, clusterState } = change;
  const { members, accepted, goal } = clusterState;
  const transitionOn = transitionsOf(accepted.settings, chosen.settings, (item) => item.component === component);
  const disruptionOf = (batch: Joined[]): Disruption | undefined =>
    greatestDisruption(batch.flatMap((member) => [transitionOn(member.node), ...gatedDriftOn(change, member)]));
  // No change stands behind a repair, or behind a node that catches up. So these look at the window themselves.
  const waits = (member: Joined): boolean =>
    !goal.allowed.has('startUnit') &&
    isWell(member, clusterState) &&
    (!lacksSettings(change, member) || (isAcceptedOn(change, member) && disruptionOf([member]) !== undefined));
  const due = members.filter(
    (member) => (lacksSettings(change, member) || isRepairDue(change, member)) && !hasPassed(change, member),
  );

  const byPool = new Map<string, Joined[]>();
  for (const member of due.filter((each) => !waits(each))) {
    const alike = byPool.get(digestOn(change, member)) ?? [];
    alike.push(member);
    byPool.set(digestOn(change, member), alike);
  }
  const steps = [...byPool.values()].flatMap((alike) => stepsForAlike(change, alike, disruptionOf));
  // A worker can only follow the API to an address that the masters have taken.
  const mastersLead =
    component === 'host' &&
    changedPaths({ ...accepted.settings.virtualIP }, { ...chosen.settings.virtualIP }).length > 0;
  const rank = ({ nodes, isRecovery }: Step<'changeNode'>): number =>
    2 * Number(isRecovery) + Number(nodes.some(({ controlPlane }) => controlPlane) !== mastersLead);
  return { steps: steps.toSorted((a, b) => rank(a) - rank(b)), deferred: due.filter(waits) };
}

/** For nodes that are to get the same settings: the cheapest node first, and alone. */
function stepsForAlike(
  change: ComponentChange,
  due: Joined[],
  disruptionOf: (batch: Joined[]) => Disruption | undefined,
): Step<'changeNode'>[] {
  const { component, chosen, clusterState } = change;
  const { members, observed } = clusterState;
  const [first] = due as [Joined];
  const holdsAddress = ({ host }: Joined): number =>
    Number(host.system.addresses.some(({ address }) => address === chosen.settings.virtualIP?.address));
  const inOrder = (nodes: Joined[], isTried: boolean): Joined[][] => {
    const masters = mastersOf(nodes).toSorted((a, b) => holdsAddress(a) - holdsAddress(b));
    const workers = workersOf(nodes);
    const canary = isTried ? [] : workers.splice(0, 1);
    return [canary, ...batchesOf(workers, clusterState), ...masters.map((master) => [master])].filter(
      ({ length }) => length,
    );
  };

  // Though its Node is not Ready, the cluster needs such a master as much as any.
  const servesEtcd = ({ node, host }: Joined): boolean =>
    !!observed.cluster &&
    !!host.health?.kubelet.running &&
    !!observed.etcd?.some(({ name, healthy }) => healthy && name === node.name);
  const isHealthy = (member: Joined): boolean =>
    isWell(member, clusterState) || (component === 'controlPlane' && servesEtcd(member));
  const well = due.filter(isHealthy);
  const isTried = members.some(
    (member) => digestOn(change, member) === digestOn(change, first) && hasPassed(change, member),
  );
  // The DaemonSet brings kube-proxy to a node when that comes back.
  const unwell =
    component === 'kubeProxy' && (well.length || isTried) ? [] : due.filter((member) => !isHealthy(member));
  const isProven = isTried || well.length > 0 || isAcceptedOn(change, first);
  const edits = settingsChangedOn(first.node.name, change);
  const stepFor = (batch: Joined[], isRecovery: boolean, awaitsHealth: boolean): Step<'changeNode'> => {
    const repairs = batch.flatMap((member) => (isRepairDue(change, member) ? gatedDriftOn(change, member) : []));
    const disruption = disruptionOf(batch);
    return {
      ...{ kind: 'changeNode', component, nodes: nodesOf(batch), isRecovery, awaitsHealth, disruption },
      settings: [...edits, ...namesOfDifferences(repairs)].slice(0, 10),
      repairsDrift: repairs.length > 0,
      // With nowhere to move its pods, the only node could never satisfy a disruption budget.
      drain: disruption !== undefined && !isRecovery && members.length > 1,
      alone:
        (component === 'controlPlane' || disruption === 'reboot') &&
        mastersOf(batch).length === mastersOf(members).length,
    };
  };
  return [
    ...inOrder(well, isTried).map((batch) => stepFor(batch, false, true)),
    ...inOrder(unwell, isProven).map((batch, index) => stepFor(batch, true, !isProven && index === 0)),
  ];
}
