import type { Obstacle } from '../../resource/problem.js';
import { etcdFault, unhealthyObstacle } from '../gate/gate.js';
import { hasQuorum } from '../gate/quorum.js';
import { usesSystemdCgroups } from '../settings.js';
import { refuseNewCgroupDriver } from '../spec/refused-edits.js';
import type { FailedChange } from '../state/accepted.js';
import type { Goal, NodeRef, Observed } from '../state/observed.js';
import type { Plan } from '../steps/plan.js';
import { isAsAdopted, planAdoption } from './adoption.js';
import { clusterStateOf, faultsOf, type ClusterState, type HashedSettings } from './cluster-state.js';
import { Draft } from './draft.js';
import { planRewrite, refuseEncryptionChange } from './encryption.js';
import { planAddOns, planInstall, planJoins } from './joins.js';
import { isDue } from './node-tasks.js';
import { etcdAlarm, whyNoApi, whyNotUp } from './outages.js';
import { planReturns, whyPatchIsStuck } from './reboots.js';
import { firstRefusal, unreachableObstacle } from './refusals.js';
import { isDead, planClearing, planDeparture } from './removals.js';
import { planRestore } from './restore.js';
import { mastersOf, nodesOf, workersOf } from './roster.js';
import { planCure, planOpenChange, planSettings, settingsChangeFor } from './settings.js';
import { failureOf, planUndo, rolledBack, standingFailures } from './undo.js';
import { isUnitUnderWay } from './units.js';
import { hasUpgradeBegun, needsUpgrade, planUpgrade } from './upgrade.js';
import { hostRepair, planRenewals, planRepairs } from './upkeep.js';

interface Decision {
  chosen: HashedSettings;
  via?: NodeRef;
  knownFaults?: string[];
  obstacle?: Obstacle;
}

/**
 * The steps from what is to what should be. The workflow runs them and plans again, until there are none; an obstacle
 * counts only then.
 */
export function planCluster(goal: Goal, observed: Observed): Plan {
  const clusterState = clusterStateOf(goal, observed);
  const draft = new Draft(observed.etcd ?? []);
  const { chosen, via, knownFaults = faultsOf(clusterState), obstacle } = decide(draft, clusterState);
  const { settings, ...hashes } = chosen;
  return {
    phases: draft.phases,
    hashes,
    via: via ?? goal.nodes.find(({ record }) => record === observed.cluster?.via),
    recordHolder: clusterState.recordHolder,
    knownFaults,
    isPartial: draft.isPartial && !draft.isEmpty,
    obstacle: withStuckPatch(obstacle, whyPatchIsStuck(clusterState)),
  };
}

/** A node that has not returned explains whatever else is down. */
function withStuckPatch(obstacle: Obstacle | undefined, stuck: Obstacle | undefined): Obstacle | undefined {
  if (!stuck || obstacle?.reason === stuck.reason) return obstacle;
  return obstacle?.remedy === 'stall' ? withNote({ ...obstacle, recheckMs: stuck.recheckMs }, stuck) : stuck;
}

function decide(draft: Draft, clusterState: ClusterState): Decision {
  const { goal, observed, wanted, accepted } = clusterState;
  const refused =
    firstRefusal(goal, observed) ??
    refuseEncryptionChange(clusterState) ??
    refuseNewCgroupDriver(usesSystemdCgroups(accepted.settings), usesSystemdCgroups(wanted.settings));
  const failures = standingFailures(clusterState);
  const failure = failureOf(failures, wanted);
  const chosen = refused || failure ? accepted : wanted;
  const stall = refused ?? (failure && rolledBack(failure, clusterState));

  const restored = planRestore(draft, clusterState);
  if (restored) return { chosen, via: restored.node, obstacle: draft.obstacle };
  if (planAdoption(draft, clusterState)) return { chosen: wanted, obstacle: draft.obstacle };
  if (planReturns(draft, clusterState)) {
    draft.isPartial = true;
    return { chosen, obstacle: stall };
  }
  if (!observed.identity) {
    const first = refused ? undefined : planInstall(draft, clusterState);
    return { chosen, via: first?.node, obstacle: refused ?? draft.obstacle };
  }

  // Each of these may bring the cluster back, so the rest is planned afterwards.
  planUndo(draft, clusterState, failures, chosen);
  if (draft.isEmpty) planOpenChange(draft, clusterState, chosen);
  if (!draft.isEmpty) {
    draft.isPartial = true;
    return { chosen, knownFaults: clusterState.record.pending?.knownFaults, obstacle: stall };
  }

  const renewalWaits = planRenewals(draft, clusterState);
  planRepairs(draft, clusterState);
  const isUp = observed.cluster !== undefined && hasQuorum(draft.etcd);
  const outage = etcdAlarm(observed.etcd) ?? (isUp ? undefined : whyNoApi(clusterState));
  if (refused || outage || draft.phases.repair) {
    draft.isPartial = true;
    if (!draft.isEmpty) return { chosen: accepted, obstacle: stall };
    if (!stall && !observed.cluster && clusterState.unreachable.length === 0) planCure(draft, clusterState, chosen);
    return { chosen, obstacle: draft.isEmpty ? (refused ?? withNote(outage, stall)) : undefined };
  }

  const decision = planChanges(draft, clusterState, chosen, failures);
  const trouble = decision.obstacle ?? unreachableObstacle(clusterState.unreachable, observed) ?? renewalWaits;
  return { ...decision, obstacle: withNote(stall, trouble) ?? (draft.isEmpty ? whyNotUp(clusterState) : undefined) };
}

/** The first obstacle that there is, with the second's message behind its own. */
function withNote(first: Obstacle | undefined, second: Obstacle | undefined): Obstacle | undefined {
  return first && second ? { ...first, message: `${first.message}\nAlso: ${second.message}` } : (first ?? second);
}

function planChanges(
  draft: Draft,
  clusterState: ClusterState,
  wanted: HashedSettings,
  failures: FailedChange[],
): Decision {
  const { goal, observed, members, accepted } = clusterState;
  const live = goal.leaving.filter((node) => !isDead(node, observed));
  const mayLeave = goal.awaitsHosts ? [] : live;
  // An upgrade would leave behind a node that has to stay for now.
  const version = mayLeave.length < live.length || goal.isPaused ? accepted.version : wanted.version;
  // A change that is held or withdrawn may leave an upgrade to be finished, which waits for a window like any other.
  const mayUpgrade = !goal.isPaused && (!goal.isWindowClosed || isUnitUnderWay(clusterState));
  const upgrading = mayUpgrade && needsUpgrade(clusterState, version);
  const newcomers = clusterState.newcomers.filter(
    ({ node }) => !live.some((old) => old.name === node.name && !mayLeave.includes(old)),
  );

  // What is dead goes first: that can only strengthen etcd's majority. A live node stays until its replacements have
  // joined, unless it is in their way or the upgrade's.
  const isInTheWay = ({ name }: NodeRef): boolean => upgrading || goal.nodes.some((node) => node.name === name);
  for (const node of goal.leaving.filter((item) => !live.includes(item)))
    planDeparture(draft, 'clear', node, clusterState);
  for (const newcomer of newcomers) planClearing(draft, newcomer, clusterState);
  if (mastersOf(newcomers).length)
    draft.dropMembers(
      'clear',
      draft.etcd.filter(({ name, learner }) => learner && !name),
    );
  for (const node of mayLeave.filter(isInTheWay)) planDeparture(draft, 'clear', node, clusterState);
  for (const member of members) {
    const { node, host } = member;
    const isThrough = host.patches?.open?.stage === 'checking' || !isDue(member, { ...wanted, version });
    if (isThrough && observed.cluster?.nodes.get(node.name)?.draining)
      draft.add('clear', { kind: 'uncordonNode', node });
  }

  // New settings may be what a new version needs, but all nodes must be on one version to take them.
  const change = settingsChangeFor(draft, clusterState, wanted, failures);
  const isUpgradeFirst = upgrading && hasUpgradeBegun(clusterState) && change.steps.length > 0;
  const isHeld = isUpgradeFirst || change.obstacle !== undefined || goal.isPaused === true;
  const chosen = isHeld
    ? { ...accepted, version: isUpgradeFirst ? version : accepted.version }
    : { ...wanted, version };
  draft.isPartial = isUpgradeFirst;
  if (upgrading && !isHeld) draft.stopAt(unreachableObstacle(clusterState.unreachable, observed));
  if (!isHeld) planSettings(draft, clusterState, chosen, change, failures);
  const patchWaits = mayUpgrade ? planUpgrade(draft, clusterState, chosen) : undefined;

  if (!isKubeconfigCurrent(draft, clusterState, chosen)) draft.add('join', { kind: 'publishKubeconfig' });
  const down = draft.etcd.filter(({ healthy }) => !healthy).map(etcdFault);
  const hasSharedAddress = chosen.settings.virtualIP ?? chosen.settings.controlPlaneEndpoint;
  const mastersWait = mastersOf(newcomers).length > 0 && (down.length > 0 || !hasSharedAddress);
  const joining = mastersWait ? workersOf(newcomers) : newcomers;
  draft.stopAt(whyPatchIsStuck(clusterState, nodesOf(joining)));
  planJoins(draft, joining, chosen);
  if (!isAsAdopted(clusterState)) draft.add('upkeep', hostRepair(members, chosen, 'all'));
  const failedChart = planAddOns(draft, clusterState, chosen, joining);
  if (mastersWait && down.length) draft.stopAt(unhealthyObstacle('Joining a master', down));

  for (const node of mastersWait ? [] : mayLeave.filter((item) => !isInTheWay(item)))
    planDeparture(draft, 'remove', node, clusterState);
  if (chosen.settings.network === 'bridge' && draft.phases.remove?.some(({ kind }) => kind === 'deleteNode')) {
    draft.add('remove', { kind: 'routePods', nodes: nodesOf([...members, ...joining]) });
  }
  planRewrite(draft, clusterState, chosen);
  const obstacle =
    draft.obstacle ?? (isUpgradeFirst || goal.isPaused ? undefined : change.obstacle) ?? failedChart ?? patchWaits;
  return { chosen, knownFaults: isHeld ? undefined : change.knownFaults, obstacle };
}

/** A login that ends before any of the masters' certificates dates from before their renewal. */
function isKubeconfigCurrent(
  draft: Draft,
  { observed: { kubeconfig }, members }: ClusterState,
  { server }: HashedSettings,
): boolean {
  const ends = mastersOf(members).flatMap(({ membership }) => membership.certificatesEndAt ?? []);
  return kubeconfig?.server === `https://${server}` && kubeconfig.endsAt >= Math.min(...ends) && !draft.phases.renew;
}
