import { etcdFault, unhealthyObstacle } from '../gate.js';
import { isOlder } from '../version.js';
import type { Draft } from './draft.js';
import { unreachableObstacle } from './refusals.js';
import { mastersOf, nodesOf, workersOf, type Joined, type Roster } from './roster.js';
import { batchesOf, isWell, type Situation } from './situation.js';

export function needsUpgrade({ members }: Roster, version: string): boolean {
  return members.some(({ membership }) => membership.version !== version);
}

export function hasUpgradeBegun({ members }: Roster): boolean {
  return new Set(members.flatMap(({ membership }) => [membership.version, membership.newestVersion])).size > 1;
}

/** Every control plane goes before any kubelet, since no kubelet may be newer than an API server. */
export function planUpgrade(draft: Draft, situation: Situation, version: string): void {
  const { members, facts } = situation;
  const isUnderWay = ({ node, membership }: Joined): boolean =>
    membership.version !== version &&
    (membership.version !== membership.newestVersion || facts.cluster?.nodes.get(node.name)?.draining === true);
  const due = members
    .filter(({ membership }) => membership.version !== version)
    .toSorted((a, b) => Number(isUnderWay(b)) - Number(isUnderWay(a)));

  draft.stopAt(unreachableObstacle(situation.unreachable, facts));
  const unhealthy = [
    ...members
      .filter((member) => !isUnderWay(member) && !isWell(member, situation))
      .map(({ node }) => `${node.name} is not Ready`),
    ...draft.etcd.filter(({ healthy }) => !healthy).map(etcdFault),
  ];
  if (unhealthy.length) return draft.stopAt(unhealthyObstacle('The upgrade', unhealthy));

  const masters = mastersOf(members);
  const earlier = masters.flatMap(({ host }) => host.snapshotFor ?? []);
  if (!earlier.includes(version) && members.every(({ membership }) => membership.newestVersion !== version)) {
    // The snapshot for an upgrade that never ended is the last from before it.
    const isUnfinished = (target: string): boolean => due.some(({ membership }) => isOlder(membership.version, target));
    draft.add('upgrade', { kind: 'snapshot', version, prunes: !earlier.some(isUnfinished) });
  }
  for (const { node, membership } of mastersOf(due)) {
    if (membership.upgraded !== version)
      draft.add('upgrade', { kind: 'upgradeControlPlane', node, version, alone: masters.length === 1 });
  }
  for (const batch of [...mastersOf(due).map((master) => [master]), ...batchesOf(workersOf(due), situation)]) {
    // With nowhere to move its pods, the only node could never satisfy a disruption budget.
    draft.add('upgrade', { kind: 'upgradeKubelets', nodes: nodesOf(batch), version, drain: members.length > 1 });
  }
}
