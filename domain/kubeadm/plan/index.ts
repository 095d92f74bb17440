import type { Obstacle } from '../../resource/problem.js';
import type { FailedChange } from '../state/accepted.js';
import { refuseNewCgroupDriver } from '../spec/refused-edits.js';
import type { Facts, Goal, NodeRef } from '../state/observed.js';
import { etcdFault, unhealthyObstacle } from '../gate/gate.js';
import { hasQuorum } from '../gate/quorum.js';
import { usesSystemdCgroups } from '../settings.js';
import type { Plan } from '../steps/index.js';
import { isAsAdopted, planAdoption } from './adoption.js';
import { Draft } from './draft.js';
import { planRewrite, refuseEncryptionChange } from './encryption.js';
import { planAddOns, planInstall, planJoins } from './joins.js';
import { etcdAlarm, whyNoApi, whyNotUp } from './outages.js';
import { isDue } from './node-tasks.js';
import { planReturns, whyPatchIsStuck } from './reboots.js';
import { firstRefusal, unreachableObstacle } from './refusals.js';
import { isDead, planClearing, planDeparture } from './removals.js';
import { planRestore } from './restore.js';
import { mastersOf, nodesOf, workersOf } from './roster.js';
import { planCure, planOpenChange, planSettings, settingsChangeFor } from './settings.js';
import { faultsOf, situationOf, type Aim, type Situation } from './cluster-state.js';
import { failureOf, planUndo, rolledBack, standingFailures } from './undo.js';
import { isUnitUnderWay } from './units.js';
import { hasUpgradeBegun, needsUpgrade, planUpgrade } from './upgrade.js';
import { hostRepair, planRenewals, planRepairs } from './upkeep.js';

interface Decision {
  aim: Aim;
  via?: NodeRef;
  knownFaults?: string[];
  obstacle?: Obstacle;
}

/**
 * The steps from what is to what should be. The workflow runs them and plans again, until there are none; an obstacle
 * counts only then.
 */
export function planCluster(goal: Goal, facts: Facts): Plan {
  const situation = situationOf(goal, facts);
  const draft = new Draft(facts.etcd ?? []);
  const { aim, via, knownFaults = faultsOf(situation), obstacle } = decide(draft, situation);
  const { settings, ...target } = aim;
  return {
    phases: draft.phases,
    target,
    via: via ?? goal.nodes.find(({ record }) => record === facts.cluster?.via),
    keeper: situation.keeper,
    knownFaults,
    isPartial: draft.isPartial && !draft.isEmpty,
    obstacle: withStuckPatch(obstacle, whyPatchIsStuck(situation)),
  };
}

/** A node that has not returned explains whatever else is down. */
function withStuckPatch(obstacle: Obstacle | undefined, stuck: Obstacle | undefined): Obstacle | undefined {
  if (!stuck || obstacle?.reason === stuck.reason) return obstacle;
  return obstacle?.remedy === 'stall' ? withNote({ ...obstacle, recheckMs: stuck.recheckMs }, stuck) : stuck;
}

function decide(draft: Draft, situation: Situation): Decision {
  const { goal, facts, wanted, accepted } = situation;
  const refused =
    firstRefusal(goal, facts) ??
    refuseEncryptionChange(situation) ??
    refuseNewCgroupDriver(usesSystemdCgroups(accepted.settings), usesSystemdCgroups(wanted.settings));
  const failures = standingFailures(situation);
  const failure = failureOf(failures, wanted);
  const aim = refused || failure ? accepted : wanted;
  const stall = refused ?? (failure && rolledBack(failure, situation));

  const restored = planRestore(draft, situation);
  if (restored) return { aim, via: restored.node, obstacle: draft.obstacle };
  if (planAdoption(draft, situation)) return { aim: wanted, obstacle: draft.obstacle };
  if (planReturns(draft, situation)) {
    draft.isPartial = true;
    return { aim, obstacle: stall };
  }
  if (!facts.identity) {
    const first = refused ? undefined : planInstall(draft, situation);
    return { aim, via: first?.node, obstacle: refused ?? draft.obstacle };
  }

  // Each of these may bring the cluster back, so the rest is planned afterwards.
  planUndo(draft, situation, failures, aim);
  if (draft.isEmpty) planOpenChange(draft, situation, aim);
  if (!draft.isEmpty) {
    draft.isPartial = true;
    return { aim, knownFaults: situation.record.pending?.knownFaults, obstacle: stall };
  }

  const renewalWaits = planRenewals(draft, situation);
  planRepairs(draft, situation);
  const isUp = facts.cluster !== undefined && hasQuorum(draft.etcd);
  const outage = etcdAlarm(facts.etcd) ?? (isUp ? undefined : whyNoApi(situation));
  if (refused || outage || draft.phases.repair) {
    draft.isPartial = true;
    if (!draft.isEmpty) return { aim: accepted, obstacle: stall };
    if (!stall && !facts.cluster && situation.unreachable.length === 0) planCure(draft, situation, aim);
    return { aim, obstacle: draft.isEmpty ? (refused ?? withNote(outage, stall)) : undefined };
  }

  const decision = planChanges(draft, situation, aim, failures);
  const trouble = decision.obstacle ?? unreachableObstacle(situation.unreachable, facts) ?? renewalWaits;
  return { ...decision, obstacle: withNote(stall, trouble) ?? (draft.isEmpty ? whyNotUp(situation) : undefined) };
}

/** The first obstacle that there is, with the second's message behind its own. */
function withNote(first: Obstacle | undefined, second: Obstacle | undefined): Obstacle | undefined {
  return first && second ? { ...first, message: `${first.message}\nAlso: ${second.message}` } : (first ?? second);
}

function planChanges(draft: Draft, situation: Situation, wanted: Aim, failures: FailedChange[]): Decision {
  const { goal, facts, members, accepted } = situation;
  const live = goal.leaving.filter((node) => !isDead(node, facts));
  const mayLeave = goal.awaitsHosts ? [] : live;
  // An upgrade would leave behind a node that has to stay for now.
  const version = mayLeave.length < live.length || goal.isPaused ? accepted.version : wanted.version;
  // A change that is held or withdrawn may leave an upgrade to be finished, which waits for a window like any other.
  const mayUpgrade = !goal.isPaused && (!goal.isWindowClosed || isUnitUnderWay(situation));
  const upgrading = mayUpgrade && needsUpgrade(situation, version);
  const newcomers = situation.newcomers.filter(
    ({ node }) => !live.some((old) => old.name === node.name && !mayLeave.includes(old)),
  );

  // What is dead goes first: that can only strengthen etcd's majority. A live node stays until its replacements have
  // joined, unless it is in their way or the upgrade's.
  const isInTheWay = ({ name }: NodeRef): boolean => upgrading || goal.nodes.some((node) => node.name === name);
  for (const node of goal.leaving.filter((item) => !live.includes(item)))
    planDeparture(draft, 'clear', node, situation);
  for (const newcomer of newcomers) planClearing(draft, newcomer, situation);
  if (mastersOf(newcomers).length)
    draft.dropMembers(
      'clear',
      draft.etcd.filter(({ name, learner }) => learner && !name),
    );
  for (const node of mayLeave.filter(isInTheWay)) planDeparture(draft, 'clear', node, situation);
  for (const member of members) {
    const { node, host } = member;
    const isThrough = host.patches?.open?.stage === 'checking' || !isDue(member, { ...wanted, version });
    if (isThrough && facts.cluster?.nodes.get(node.name)?.draining) draft.add('clear', { kind: 'uncordon', node });
  }

  // New settings may be what a new version needs, but all nodes must be on one version to take them.
  const change = settingsChangeFor(draft, situation, wanted, failures);
  const isUpgradeFirst = upgrading && hasUpgradeBegun(situation) && change.steps.length > 0;
  const isHeld = isUpgradeFirst || change.obstacle !== undefined || goal.isPaused === true;
  const aim = isHeld ? { ...accepted, version: isUpgradeFirst ? version : accepted.version } : { ...wanted, version };
  draft.isPartial = isUpgradeFirst;
  if (upgrading && !isHeld) draft.stopAt(unreachableObstacle(situation.unreachable, facts));
  if (!isHeld) planSettings(draft, situation, aim, change, failures);
  const patchWaits = mayUpgrade ? planUpgrade(draft, situation, aim) : undefined;

  if (!isKubeconfigCurrent(draft, situation, aim)) draft.add('join', { kind: 'publishKubeconfig' });
  const down = draft.etcd.filter(({ healthy }) => !healthy).map(etcdFault);
  const hasSharedAddress = aim.settings.virtualIP ?? aim.settings.controlPlaneEndpoint;
  const mastersWait = mastersOf(newcomers).length > 0 && (down.length > 0 || !hasSharedAddress);
  const joining = mastersWait ? workersOf(newcomers) : newcomers;
  draft.stopAt(whyPatchIsStuck(situation, nodesOf(joining)));
  planJoins(draft, joining, aim);
  if (!isAsAdopted(situation)) draft.add('upkeep', hostRepair(members, aim, 'all'));
  const failedChart = planAddOns(draft, situation, aim, joining);
  if (mastersWait && down.length) draft.stopAt(unhealthyObstacle('Joining a master', down));

  for (const node of mastersWait ? [] : mayLeave.filter((item) => !isInTheWay(item)))
    planDeparture(draft, 'remove', node, situation);
  if (aim.settings.network === 'bridge' && draft.phases.remove?.some(({ kind }) => kind === 'deleteNode')) {
    draft.add('remove', { kind: 'route', nodes: nodesOf([...members, ...joining]) });
  }
  planRewrite(draft, situation, aim);
  const obstacle =
    draft.obstacle ?? (isUpgradeFirst || goal.isPaused ? undefined : change.obstacle) ?? failedChart ?? patchWaits;
  return { aim, knownFaults: isHeld ? undefined : change.knownFaults, obstacle };
}

/** A login that ends before any of the masters' certificates dates from before their renewal. */
function isKubeconfigCurrent(draft: Draft, { facts: { kubeconfig }, members }: Situation, { server }: Aim): boolean {
  const ends = mastersOf(members).flatMap(({ membership }) => membership.certificatesEndAt ?? []);
  return kubeconfig?.server === `https://${server}` && kubeconfig.endsAt >= Math.min(...ends) && !draft.phases.renew;
}
