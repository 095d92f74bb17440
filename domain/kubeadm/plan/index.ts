import type { Obstacle } from '../../resource/problem.js';
import { lastMasterRefusal, refusal } from '../changes.js';
import { RENEW_AHEAD_MS, type ClusterFacts, type Facts, type Goal, type NodeRef } from '../facts.js';
import { hasQuorum } from '../quorum.js';
import type { Settings } from '../settings.js';
import type { Plan, Step } from '../steps.js';
import { firstRefusal, unreachableObstacle } from './refusals.js';
import { Draft, planClearing, planDeparture, releasesOf } from './removals.js';
import {
  joinedAmong,
  mastersOf,
  nodesOf,
  rosterOf,
  reachableAmong,
  workersOf,
  type Roster,
  type ReachableNode,
} from './roster.js';
import { hasUpgradeBegun, needsUpgrade, planUpgrade, unhealthyObstacle } from './upgrade.js';

/**
 * The steps from what is to what should be. The workflow runs them and plans again, until there are none; an obstacle
 * counts only then.
 */
export function planCluster(goal: Goal, facts: Facts): Plan {
  const roster = rosterOf(goal, facts);
  const via = goal.nodes.find(({ record }) => record === facts.cluster?.via);
  const refused = firstRefusal(goal, facts);
  const restore = refused ? undefined : planRestore(goal, facts, roster);
  if (restore) return restore;

  // Certificates run out whatever else is wrong.
  const upkeep = planUpkeep(facts, roster);
  if (refused) return { steps: upkeep, via, obstacle: refused };
  if (!facts.identity) return planInstall(goal, facts, roster);
  if (!facts.cluster || !hasQuorum(facts.cluster.etcd)) {
    return { steps: upkeep, via, obstacle: whyNoApi(goal, facts, roster) };
  }
  const draft = new Draft(facts.cluster.etcd);
  draft.add(...upkeep);
  planChanges(draft, goal, facts, facts.cluster, roster);
  return { steps: draft.steps, via, obstacle: draft.obstacle ?? unreachableObstacle(roster.unreachable, facts) };
}

/** Only for a cluster that has never existed, and only once every host has been seen. */
function planInstall(goal: Goal, facts: Facts, roster: Roster): Plan {
  const [first] = nodesOf(mastersOf(roster.newcomers));
  const obstacle = unreachableObstacle(roster.unreachable, facts);
  if (obstacle || !first) return { steps: [], obstacle };

  const draft = new Draft([]);
  const halfMade = nodesOf(roster.newcomers.filter(({ host }) => host.holds === 'partial'));
  const others = roster.newcomers.filter(({ node }) => node !== first);
  draft.add(...releasesOf(goal.leaving, goal, facts));
  draft.add(...halfMade.map((node): Step => ({ kind: 'reset', node, release: false })));
  draft.add(preparation(goal, roster), { kind: 'init', node: first }, { kind: 'publishKubeconfig' });
  planJoins(draft, others);
  if (goal.settings.network === 'bridge') draft.add({ kind: 'route', nodes: goal.nodes });
  if (goal.digests.manifests) draft.add({ kind: 'applyManifests' });
  draft.add({ kind: 'mark', nodes: goal.nodes }, { kind: 'verify', nodes: goal.nodes });
  return { steps: draft.steps, via: first };
}

function planChanges(draft: Draft, goal: Goal, facts: Facts, cluster: ClusterFacts, roster: Roster): void {
  const { members, newcomers } = roster;
  const upgrading = needsUpgrade(goal, roster);
  const depart = (nodes: NodeRef[]): void => nodes.forEach((node) => planDeparture(draft, node, goal, facts, roster));

  // What is dead goes first: that can only strengthen etcd's majority.
  const isDown = ({ name, record }: NodeRef): boolean =>
    !facts.hosts.get(record)?.membership || cluster.etcd.some((member) => member.name === name && !member.healthy);
  // A live node stays until its replacements have joined, unless it is in their way or the upgrade's.
  const isInTheWay = ({ name }: NodeRef): boolean => upgrading || goal.nodes.some((node) => node.name === name);
  const live = goal.leaving.filter((node) => !isDown(node));
  depart(goal.leaving.filter(isDown));
  for (const newcomer of newcomers) planClearing(draft, newcomer, cluster, goal);
  if (mastersOf(newcomers).length) draft.dropMembers(draft.etcd.filter(({ name, learner }) => learner && !name));
  depart(live.filter(isInTheWay));

  const atVersion = members.filter(({ membership }) => membership.version === goal.settings.version);
  for (const { node } of atVersion) if (cluster.nodes.get(node.name)?.draining) draft.add({ kind: 'uncordon', node });

  if (upgrading) draft.stopAt(unreachableObstacle(roster.unreachable, facts));
  draft.add(preparation(goal, roster));
  // New settings may be what the new version needs, but all nodes must be on one version to take them.
  const begun = hasUpgradeBegun(roster);
  if (!begun) planReconfiguration(draft, goal, cluster, roster);
  if (upgrading) planUpgrade(draft, goal, cluster, roster);
  if (begun) planReconfiguration(draft, goal, cluster, roster);
  if (!facts.kubeconfigCurrent) draft.add({ kind: 'publishKubeconfig' });

  const down = draft.etcd.filter(({ healthy }) => !healthy).map(({ name, ip }) => `etcd on ${name || ip} is down`);
  const mastersWait = down.length > 0 && mastersOf(newcomers).length > 0;
  const joining = mastersWait ? workersOf(newcomers) : newcomers;
  planJoins(draft, joining);
  planFinish(draft, goal, cluster, members, joining);
  if (mastersWait) draft.stopAt(unhealthyObstacle('Joining a master', down));

  const before = draft.steps.length;
  depart(live.filter((node) => !isInTheWay(node)));
  if (goal.settings.network === 'bridge' && draft.steps.slice(before).some(({ kind }) => kind === 'deleteNode')) {
    draft.add({ kind: 'route', nodes: nodesOf([...members, ...joining]) });
  }
}

function preparation({ digests, settings }: Goal, { members, newcomers }: Roster): Step {
  const isStale = ({ host }: ReachableNode): boolean => host.preparation !== digests.preparation;
  // A reset undoes part of the preparation.
  const isUnready = ({ host }: ReachableNode): boolean =>
    host.holds !== 'nothing' || host.packages !== settings.version;
  const due = [...members.filter(isStale), ...newcomers.filter((seen) => isStale(seen) || isUnready(seen))];
  return { kind: 'prepare', nodes: nodesOf(due) };
}

function planReconfiguration(draft: Draft, { digests }: Goal, cluster: ClusterFacts, { members }: Roster): void {
  // A master whose Node was deleted registers again when its kubelet restarts.
  const due = members.filter(
    ({ node, membership }) => membership.configuration !== digests.configuration || !cluster.nodes.has(node.name),
  );
  const alone = mastersOf(members).length === 1;
  for (const { node } of [...mastersOf(due), ...workersOf(due)]) {
    draft.add({ kind: 'reconfigure', node, alone: alone && node.controlPlane });
  }
}

function planJoins(draft: Draft, newcomers: ReachableNode[]): void {
  for (const { node, host } of mastersOf(newcomers)) {
    draft.add({ kind: 'joinMaster', node });
    draft.etcd = [
      ...draft.etcd,
      { id: node.record, name: node.name, ip: host.ip ?? '', learner: false, healthy: true },
    ];
  }
  draft.add({ kind: 'joinWorkers', nodes: nodesOf(workersOf(newcomers)) });
}

function planFinish(
  draft: Draft,
  goal: Goal,
  cluster: ClusterFacts,
  members: ReachableNode[],
  joining: ReachableNode[],
): void {
  const { settings, digests } = goal;
  const all = [...members, ...joining];
  const regrouped = joining.length > 0 || draft.steps.some(({ kind }) => kind === 'deleteNode');
  if (settings.network === 'bridge') {
    const lacksRoutes = ({ node, host }: ReachableNode): boolean =>
      regrouped || !host.routed || !cluster.nodes.has(node.name);
    draft.add({ kind: 'route', nodes: nodesOf(all.filter(lacksRoutes)) });
  }
  if (digests.manifests && digests.manifests !== cluster.manifests) draft.add({ kind: 'applyManifests' });
  const unmarked = members.filter(({ node }) => !cluster.nodes.get(node.name)?.marked);
  draft.add({ kind: 'mark', nodes: nodesOf([...unmarked, ...joining]) });

  const healthy = cluster.dnsReady && members.every(({ node }) => cluster.nodes.get(node.name)?.ready);
  const mustVerify = joining.length > 0 || (!healthy && expectsNetwork(settings));
  // With a node down DNS may be too, and the node is the thing to report.
  if (mustVerify && all.length === goal.nodes.length) draft.add({ kind: 'verify', nodes: nodesOf(all) });
}

/** With no network, no node can be Ready. */
export function expectsNetwork({ network, manifests }: Settings): boolean {
  return network !== 'none' || manifests.length > 0;
}

function planUpkeep(facts: Facts, { members }: Roster): Step[] {
  const masters = mastersOf(members);
  return masters
    .filter(({ membership }) => (membership.certificatesEndAt ?? Infinity) - facts.now <= RENEW_AHEAD_MS)
    .map(({ node }) => ({ kind: 'renewCertificates', node, alone: masters.length === 1 }));
}

/** The cluster starts again from one master. The next plan joins the others. */
function planRestore(goal: Goal, facts: Facts, roster: Roster): Plan | undefined {
  const { restore: request } = goal;
  const masters = mastersOf(reachableAmong(goal.nodes, facts));
  const target = masters.find(({ host }) => request !== undefined && host.staged.includes(request));
  if (!target || request === undefined) return undefined;
  // A master that came back later with the old data would make a second cluster.
  const unseen = roster.unreachable.filter(({ controlPlane }) => controlPlane);
  if (unseen.length) return { steps: [], obstacle: unreachableObstacle(unseen, facts) };

  const { node } = target;
  const others = nodesOf(masters.filter((master) => master !== target && master.host.holds !== 'nothing'));
  const leavingMasters = goal.leaving.filter(({ controlPlane }) => controlPlane);
  const steps: Step[] = [
    { kind: 'prepare', nodes: [node] },
    { kind: 'unpackBackup', node, request },
    ...releasesOf(leavingMasters, goal, facts),
    ...others.map((other): Step => ({ kind: 'reset', node: other, release: false })),
    { kind: 'restore', node, request },
    { kind: 'publishKubeconfig' },
  ];
  return { steps, via: node };
}

function whyNoApi(goal: Goal, facts: Facts, roster: Roster): Obstacle {
  const masters = nodesOf(mastersOf(roster.members)).map(({ name }) => name);
  const unseen = unreachableObstacle(
    roster.unreachable.filter(({ controlPlane }) => controlPlane),
    facts,
  );
  if (masters.length) {
    return {
      remedy: 'retry',
      reason: 'ClusterUnavailable',
      message:
        `The API server is not ready on ${masters.join(', ')}. If half or more of the masters are lost for good, ` +
        `etcd has no quorum: bring the cluster back with \`metalflow restore\`. ${unseen?.message ?? ''}`.trim(),
    };
  }
  if (unseen) return unseen;
  const dropped = nodesOf(mastersOf(joinedAmong(goal.leaving, facts)));
  if (dropped.length) return lastMasterRefusal(dropped.map(({ name }) => name));
  return refusal(
    'ClusterLost',
    'This cluster has existed, but no master holds it any more, and a new one is never made in its place. ' +
      'Bring it back with `metalflow restore`. To start afresh, delete the Provisioning and its kubeconfig Secret.',
  );
}
