import { digestOf } from '../../resource/names.js';
import type { Obstacle } from '../../resource/problem.js';
import { changedPaths, toAccepted, type FailedChange } from '../state/accepted.js';
import { refuseMasterRestart, refuseWorseHealth } from '../gate/gate.js';
import { COMPONENTS, type Component } from '../gate/node-health.js';
import { keepsSwap } from '../settings.js';
import type { Step } from '../steps/index.js';
import type { Draft } from './draft.js';
import { mastersOf, nodesOf, workersOf, type Joined } from './roster.js';
import { batchesOf, faultsOf, isWell, type HashedSettings, type ClusterState } from './cluster-state.js';
import { failureOf, settingsChanged } from './undo.js';

/** Whether a node still lacks a component's settings, passed or not. */
function differs(
  { node, host, membership }: Joined,
  component: Component,
  clusterState: ClusterState,
  chosen: HashedSettings,
): boolean {
  const { applied, accepted } = clusterState;
  if (component === 'kubeProxy' && [chosen, accepted].some(({ settings }) => settings.kubeProxy === false))
    return false;
  if (component === 'host')
    return host.preparation !== chosen.digests.host || (host.system.swapOn && !keepsSwap(chosen.settings));
  if (component === 'controlPlane' && !node.controlPlane) return false;
  const isChanged = applied[component] !== chosen.digests[component];
  // kube-proxy's settings lie in the cluster, so no node falls behind in them.
  if (component === 'kubeProxy' || membership.configuration === applied.configuration) return isChanged;
  // A node that was away for a change has each of its files compared.
  return membership.configuration !== chosen.digests.configuration || isChanged;
}

function hasPassed({ host }: Joined, component: Component, { digests }: HashedSettings): boolean {
  return host.changes.some(
    (item) => item.component === component && item.digest === digests[component] && item.state === 'passed',
  );
}

/** The nodes that a component's settings go to, in batches: the cheapest node first, and alone. */
function changeSteps(component: Component, clusterState: ClusterState, chosen: HashedSettings): Step<'changeNode'>[] {
  const { members, applied, accepted, observed } = clusterState;
  const due = members.filter(
    (member) => differs(member, component, clusterState, chosen) && !hasPassed(member, component, chosen),
  );
  const holdsAddress = ({ host }: Joined): number =>
    Number(host.system.addresses.some(({ address }) => address === chosen.settings.virtualIP?.address));
  const inOrder = (nodes: Joined[], isTried: boolean): Joined[][] => {
    const masters = mastersOf(nodes).toSorted((a, b) => holdsAddress(a) - holdsAddress(b));
    const workers = workersOf(nodes);
    const first = isTried ? [] : workers.splice(0, 1);
    const [ofWorkers, ofMasters] = [[first, ...batchesOf(workers, clusterState)], masters.map((master) => [master])];
    // A worker can only follow the API to an address that the masters have taken.
    const mastersLead =
      component === 'host' &&
      changedPaths({ ...accepted.settings.virtualIP }, { ...chosen.settings.virtualIP }).length > 0;
    return (mastersLead ? [...ofMasters, ...ofWorkers] : [...ofWorkers, ...ofMasters]).filter(({ length }) => length);
  };

  // Though its Node is not Ready, the cluster needs such a master as much as any.
  const servesEtcd = ({ node, host }: Joined): boolean =>
    !!observed.cluster &&
    !!host.health?.kubelet.running &&
    !!observed.etcd?.some(({ name, healthy }) => healthy && name === node.name);
  const well = due.filter(
    (member) => isWell(member, clusterState) || (component === 'controlPlane' && servesEtcd(member)),
  );
  // The DaemonSet brings kube-proxy to a node when that comes back.
  const unwell = component === 'kubeProxy' && well.length ? [] : due.filter((member) => !well.includes(member));
  const isTried = members.some((member) => hasPassed(member, component, chosen));
  const isProven = isTried || well.length > 0 || applied[component] === chosen.digests[component];
  const step = (batch: Joined[], isRecovery: boolean, awaitsHealth: boolean): Step<'changeNode'> => ({
    kind: 'changeNode',
    component,
    nodes: nodesOf(batch),
    settings: settingsChanged(component, clusterState, chosen).slice(0, 10),
    isRecovery,
    awaitsHealth,
    alone: component === 'controlPlane' && mastersOf(members).length === 1,
  });
  return [
    ...inOrder(well, isTried).map((batch) => step(batch, false, true)),
    ...(component === 'kubeProxy' && isTried ? [] : inOrder(unwell, isProven)).map((batch, index) =>
      step(batch, true, !isProven && index === 0),
    ),
  ];
}

/** A change that a crash has left open on a node is judged before anything else. With no API, only a master's own files can be. */
export function planOpenChange(draft: Draft, clusterState: ClusterState, chosen: HashedSettings): void {
  for (const component of COMPONENTS) {
    const open = clusterState.members.filter(({ host }) =>
      host.changes.some((item) => item.component === component && item.state === 'open'),
    );
    const judgeable = clusterState.observed.cluster ? open : component === 'kubeProxy' ? [] : mastersOf(open);
    for (const { node } of open.filter((member) => !judgeable.includes(member)))
      draft.add('undo', { kind: 'putBack', node, component, restores: true });
    const settings = settingsChanged(component, clusterState, chosen).slice(0, 10);
    draft.add('settings', {
      kind: 'changeNode',
      component,
      nodes: nodesOf(judgeable),
      settings,
      isRecovery: true,
      awaitsHealth: true,
      alone: false,
    });
  }
}

/** With every API server down, new settings for the control plane may be the cure. One master tries them. */
export function planCure(draft: Draft, clusterState: ClusterState, chosen: HashedSettings): void {
  if (clusterState.applied.controlPlane === chosen.digests.controlPlane) return;
  const [first] = changeSteps('controlPlane', clusterState, chosen);
  if (first?.awaitsHealth) draft.add('settings', first);
}

export interface SettingsChange {
  steps: Step<'changeNode'>[];
  /** Names the change. A `retry` makes it a new one. */
  digest: string;
  knownFaults: string[];
  /** Why it cannot go on now. */
  obstacle?: Obstacle;
}

export function settingsChangeFor(
  draft: Draft,
  clusterState: ClusterState,
  chosen: HashedSettings,
  failures: FailedChange[],
): SettingsChange {
  const components = COMPONENTS.filter((component) => !failureOf(failures, chosen, component));
  const steps = components.flatMap((component) => changeSteps(component, clusterState, chosen));
  const digest = digestOf([chosen.digests, chosen.request]);
  const { pending } = clusterState.record;
  const faults = faultsOf(clusterState);
  const knownFaults = pending?.digest === digest ? pending.knownFaults : faults;

  // A node that is on its way out of the cluster, or back into it, is no reason to wait.
  const staying = [...nodesOf(clusterState.members), ...clusterState.unreachable].map(({ name }) => name);
  const others = [...clusterState.goal.leaving, ...nodesOf(clusterState.newcomers)].filter(
    ({ name }) => !staying.includes(name),
  );
  const counted = faults.filter((fault) => !others.some(({ name }) => fault.split(' ').includes(name)));
  const masters = steps
    .filter(({ isRecovery }) => !isRecovery)
    .flatMap(({ nodes }) => nodes.filter(({ controlPlane }) => controlPlane));
  const obstacle =
    refuseWorseHealth(counted, knownFaults) ??
    masters.map(({ name }) => refuseMasterRestart(draft.etcd, name)).find(Boolean);
  return {
    steps,
    digest,
    knownFaults: [...new Set([...knownFaults, ...faults.filter((fault) => !counted.includes(fault))])],
    obstacle,
  };
}

/** Takes the settings through the gate node by node. The cluster accepts and stores them only when all have passed. */
export function planSettings(
  draft: Draft,
  clusterState: ClusterState,
  chosen: HashedSettings,
  change: SettingsChange,
  failures: FailedChange[],
): void {
  const { members, record } = clusterState;
  const masters = mastersOf(members);
  const write = { kind: 'recordSettings' as const, nodes: nodesOf(masters), failures };
  const { steps, digest, knownFaults } = change;
  if (steps.length && record.pending?.digest !== digest) {
    draft.add('settings', { ...write, accepts: false, serial: record.serial + 1, pending: { digest, knownFaults } });
  }
  const key = chosen.encryption?.keys.find((name) => !record.accepted.encryption?.keys.includes(name));
  if (key) draft.add('settings', { kind: 'shareKey', nodes: nodesOf(masters), key });
  draft.add('settings', ...steps);
  if (record.accepted.kubeProxy === false && chosen.settings.kubeProxy !== false)
    draft.add('settings', { kind: 'addKubeProxy' });

  const accepts =
    changedPaths(record.accepted, toAccepted(chosen.settings, chosen.server)).length > 0 || record.serial === 0;
  const isBehind = masters.some(({ host }) => host.record?.serial !== record.serial);
  if (steps.length || accepts || isBehind || record.pending || digestOf(record.failures) !== digestOf(failures)) {
    draft.add('settings', { ...write, accepts, checksHealth: steps.length > 0, serial: record.serial + 2 });
  }

  const touched = new Set(steps.flatMap(({ nodes }) => nodes.map((node) => node.record)));
  const isHeldBack = (member: Joined): boolean =>
    COMPONENTS.some(
      (component) => failureOf(failures, chosen, component) && differs(member, component, clusterState, chosen),
    );
  const isOutdated = ({ membership }: Joined): boolean => membership.configuration !== chosen.digests.configuration;
  const unsettled = members.filter(
    (member) =>
      (isOutdated(member) || member.host.changes.length > 0 || touched.has(member.node.record)) && !isHeldBack(member),
  );
  if (mastersOf(unsettled).some(isOutdated)) draft.add('settings', { kind: 'publishSettings' });
  if (clusterState.applied.kubeProxy !== chosen.digests.kubeProxy)
    draft.add('settings', { kind: 'endKubeProxyChange', keeps: true });
  draft.add('settings', { kind: 'settleNodes', nodes: nodesOf(unsettled) });
}
