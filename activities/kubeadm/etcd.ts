import type { KubeadmHost } from '../../adapters/kubeadm/kubeadm-host.js';
import { refuseRemoval } from '../../domain/kubeadm/gate/quorum.js';
import { Problem } from '../../domain/resource/problem.js';
import { waitUntil } from './node-access.js';

/** Looks at the quorum once more, since a master may have failed after the plan was made. */
export async function removeMember({ etcd }: KubeadmHost, id: string): Promise<void> {
  const members = await etcd.members();
  const member = members.find((candidate) => candidate.id === id);
  if (!member) return;
  const objection = refuseRemoval(members, member);
  if (objection) throw new Problem(objection);
  await etcd.removeMember(id);
}

export function awaitHealthyEtcd(host: KubeadmHost): Promise<void> {
  return waitUntil(host, { reason: 'EtcdUnavailable', seconds: 120 }, async () => {
    const down = (await host.etcd.members()).filter(({ healthy, learner }) => !healthy && !learner);
    return down.length ? `etcd is down on ${down.map(({ name, ip }) => name || ip).join(', ')}.` : undefined;
  });
}
