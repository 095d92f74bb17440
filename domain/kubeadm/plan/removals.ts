import type { Obstacle } from '../../resource/problem.js';
import type { ClusterFacts, EtcdMember, Facts, Goal, NodeRef } from '../facts.js';
import { membersOf, refuseRemoval } from '../quorum.js';
import type { Step } from '../steps.js';
import { unreachableObstacle } from './refusals.js';
import { reachableAmong, type Roster, type ReachableNode } from './roster.js';

/** A plan in the making, with the etcd members that its steps so far would leave. */
export class Draft {
  readonly steps: Step[] = [];
  obstacle?: Obstacle;

  constructor(public etcd: EtcdMember[]) {}

  /** Adds nothing once there is an obstacle, since each step may count on those before it. */
  add(...steps: Step[]): void {
    if (!this.obstacle) this.steps.push(...steps.filter((step) => !('nodes' in step) || step.nodes.length > 0));
  }

  stopAt(obstacle: Obstacle | undefined): void {
    this.obstacle ??= obstacle;
  }

  /** `before` is left out too if the removal is refused. */
  dropMembers(members: EtcdMember[], before: Step[] = []): void {
    const drops = members.map((member): Step => {
      this.stopAt(refuseRemoval(this.etcd, member));
      this.etcd = this.etcd.filter(({ id }) => id !== member.id);
      return { kind: 'dropMember', id: member.id, name: member.name || member.ip };
    });
    this.add(...before, ...drops);
  }
}

/** A leaving host that is also one of the spec's, under another record, must not be wiped. */
export function releasesOf(nodes: NodeRef[], goal: Goal, facts: Facts): Step[] {
  const staying = new Set(reachableAmong(goal.nodes, facts).map(({ host }) => host.system.machineId));
  return reachableAmong(nodes, facts)
    .filter(({ host }) => host.holds !== 'foreign' && host.claimed && !staying.has(host.system.machineId))
    .map(({ node }) => ({ kind: 'reset', node, release: true }));
}

export function planDeparture(draft: Draft, node: NodeRef, goal: Goal, facts: Facts, roster: Roster): void {
  const host = facts.hosts.get(node.record);
  const release = releasesOf([node], goal, facts);
  // The name, and the Node and etcd member with it, has passed to the replacement.
  if (roster.members.some((member) => member.node.name === node.name)) return draft.add(...release);
  // It may have, and we cannot tell until the replacement answers.
  if (roster.unreachable.some(({ name }) => name === node.name)) return;

  const registration = facts.cluster?.nodes.get(node.name);
  if (!host && registration?.ready && facts.unreachable.get(node.record)?.reason !== HOST_GONE) {
    return draft.stopAt(stillRunning(node, facts));
  }
  const drain: Step[] = registration?.ready && host?.membership ? [{ kind: 'drain', node }] : [];
  draft.dropMembers(node.controlPlane ? membersOf(draft.etcd, node.name, host?.ip) : [], drain);
  draft.add(...release);
  if (registration) draft.add({ kind: 'deleteNode', node });
}

/** The reason for a host that the inventory has lost, which is never dialled. */
export const HOST_GONE = 'HostUnavailable';

/** One failed connection does not make a host dead while its kubelet reports. */
function stillRunning(node: NodeRef, facts: Facts): Obstacle {
  const cause = unreachableObstacle([node], facts)?.message ?? '';
  return {
    remedy: 'retry',
    reason: 'NodeStillRunning',
    message: `${node.name} is still Ready but cannot be reset. Restore SSH to it, or power it off. ${cause}`,
  };
}

/** Clears what a wiped, half-made or once removed node has left in the cluster and on its host. */
export function planClearing(draft: Draft, { node, host }: ReachableNode, cluster: ClusterFacts, goal: Goal): void {
  // A leaving node of the same name has had its own steps.
  const isNameFree = goal.leaving.some(({ name }) => name === node.name);
  if (!isNameFree) draft.dropMembers(membersOf(draft.etcd, node.name, host.ip));
  if (host.holds !== 'nothing') draft.add({ kind: 'reset', node, release: false });
  if (!isNameFree && cluster.nodes.has(node.name)) draft.add({ kind: 'deleteNode', node });
}
