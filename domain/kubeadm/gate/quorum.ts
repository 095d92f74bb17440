import type { Obstacle } from '../../resource/problem.js';
import type { EtcdMember } from '../state/observed.js';

export function hasQuorum(members: EtcdMember[]): boolean {
  const voters = members.filter(({ learner }) => !learner);
  return voters.filter(({ healthy }) => healthy).length > voters.length / 2;
}

/** etcd needs a majority both to agree on the removal and to go on after it. */
export function refuseRemoval(members: EtcdMember[], { id, name, ip }: EtcdMember): Obstacle | undefined {
  if (hasQuorum(members) && hasQuorum(members.filter((member) => member.id !== id))) return undefined;
  const down = members.filter(({ healthy, learner }) => !healthy && !learner).map((member) => member.name || member.ip);
  return {
    remedy: 'retry',
    reason: 'QuorumAtRisk',
    message:
      `Removing ${name || ip} would cost etcd its quorum` +
      (down.length ? `, with ${down.join(', ')} down. Bring that back first, or remove it instead.` : '.'),
  };
}

/** A member that never started has no name, and is known only by its address. */
export function membersOf(members: EtcdMember[], name: string, ip: string | undefined): EtcdMember[] {
  return members.filter((member) => (member.name ? member.name === name : member.ip === ip));
}
