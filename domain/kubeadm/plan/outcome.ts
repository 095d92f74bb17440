import type { Outcome } from '../../provisioning/installer.js';
import { checksPodTraffic } from '../network/pod-traffic.js';
import { whyUnwell } from './outages.js';
import { hasLeft } from './removals.js';
import type { Joined } from './roster.js';
import { isWell, type Situation } from './cluster-state.js';

/** Where each node stands. `joined` are the records that the status knows as members. */
export function outcomeOf(situation: Situation, joined: string[]): Outcome {
  const { goal, facts, members, unreachable } = situation;
  const removed = goal.leaving.filter((node) => hasLeft(node, situation)).map(({ record }) => record);
  const isProven = ({ membership }: Joined): boolean => !membership.unproven || !checksPodTraffic(goal.settings);
  return {
    ready: members.filter((member) => isWell(member, situation) && isProven(member)).map(({ node }) => node.record),
    down: [
      ...members
        .filter((member) => !isWell(member, situation))
        .map((member) => ({ record: member.node.record, message: whyUnwell(member, situation).split('\n')[0] ?? '' })),
      ...unreachable
        .filter(({ record }) => joined.includes(record))
        .map(({ record }) => ({ record, message: facts.unreachable.get(record)?.message ?? '' })),
    ],
    removed,
    wiped: removed.filter((record) => facts.hosts.get(record)?.holds === 'nothing'),
  };
}
