import type { Outcome } from '../../provisioning/installer.js';
import { checksPodTraffic } from '../network/pod-traffic.js';
import { whyUnwell } from './outages.js';
import { hasLeft } from './removals.js';
import type { Joined } from './roster.js';
import { isWell, type ClusterState } from './cluster-state.js';

/** Where each node stands. `joined` are the records that the status knows as members. */
export function outcomeOf(clusterState: ClusterState, joined: string[]): Outcome {
  const { goal, observed, members, unreachable } = clusterState;
  const removed = goal.leaving.filter((node) => hasLeft(node, clusterState)).map(({ record }) => record);
  const isProven = ({ membership }: Joined): boolean => !membership.unproven || !checksPodTraffic(goal.settings);
  return {
    ready: members.filter((member) => isWell(member, clusterState) && isProven(member)).map(({ node }) => node.record),
    down: [
      ...members
        .filter((member) => !isWell(member, clusterState))
        .map((member) => ({
          record: member.node.record,
          message: whyUnwell(member, clusterState).split('\n')[0] ?? '',
        })),
      ...unreachable
        .filter(({ record }) => joined.includes(record))
        .map(({ record }) => ({ record, message: observed.unreachable.get(record)?.message ?? '' })),
    ],
    removed,
    wiped: removed.filter((record) => observed.hosts.get(record)?.holds === 'nothing'),
  };
}
