import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import type { ClusterFacts, Goal } from '../facts.js';
import type { Settings } from '../settings.js';
import type { Step } from '../steps.js';
import type { Draft } from './removals.js';
import { mastersOf, nodesOf, workersOf, type Joined, type Roster } from './roster.js';

export function needsUpgrade({ settings }: Goal, { members }: Roster): boolean {
  return members.some(({ membership }) => membership.version !== settings.version);
}

export function hasUpgradeBegun({ members }: Roster): boolean {
  return new Set(members.flatMap(({ membership }) => [membership.version, membership.newestVersion])).size > 1;
}

export function planUpgrade(draft: Draft, { settings }: Goal, cluster: ClusterFacts, roster: Roster): void {
  const { version } = settings;
  const { members } = roster;
  const isUnderWay = ({ node, membership }: Joined): boolean =>
    membership.version !== membership.newestVersion || cluster.nodes.get(node.name)?.draining === true;
  const due = members
    .filter(({ membership }) => membership.version !== version)
    .toSorted((a, b) => Number(isUnderWay(b)) - Number(isUnderWay(a)));

  const unhealthy = [
    ...members.filter((member) => !isUnderWay(member) && !cluster.nodes.get(member.node.name)?.ready).map(notReady),
    ...draft.etcd.filter(({ healthy }) => !healthy).map(({ name, ip }) => `etcd on ${name || ip} is down`),
  ];
  if (unhealthy.length) return draft.stopAt(unhealthyObstacle('The upgrade', unhealthy));

  const upgrade = (batch: Joined[]): Step => ({
    kind: 'upgrade',
    nodes: nodesOf(batch),
    version,
    // With nowhere to move its pods, the only node could never satisfy a disruption budget.
    drain: members.length > 1,
    onlyMaster: mastersOf(batch).length > 0 && mastersOf(members).length === 1,
  });
  if (members.every(({ membership }) => membership.newestVersion !== version)) draft.add({ kind: 'snapshot' });
  draft.add(...mastersOf(due).map((master) => upgrade([master])));

  const workers = workersOf(due);
  const size = batchSize(settings.maxUnavailable, workersOf(members).length);
  for (let start = 0; start < workers.length; start += size) draft.add(upgrade(workers.slice(start, start + size)));
}

function notReady({ node }: Joined): string {
  return `${node.name} is not Ready`;
}

export function unhealthyObstacle(change: string, faults: string[]): Obstacle {
  return {
    remedy: 'retry',
    reason: 'ClusterUnhealthy',
    message: `${change} waits for a healthy cluster: ${listSome(faults)}. Repair that, or remove the node from the spec.`,
  };
}

function batchSize(maxUnavailable: Settings['maxUnavailable'], workers: number): number {
  if (typeof maxUnavailable === 'number') return maxUnavailable;
  return Math.max(1, Math.floor((parseInt(maxUnavailable) * workers) / 100));
}
