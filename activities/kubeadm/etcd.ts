import { z } from 'zod';
import type { EtcdMember } from '../../domain/kubeadm/facts.js';
import { PKI } from '../../domain/kubeadm/paths.js';
import { refuseRemoval } from '../../domain/kubeadm/quorum.js';
import { Problem } from '../../domain/resource/problem.js';
import { sh } from '../../domain/ssh/shell.js';
import type { Host } from '../../adapters/ssh/host.js';
import { waitUntil } from './node-access.js';

export const LOCAL_ETCD = 'https://127.0.0.1:2379';
export const ETCD_LOGIN = [
  ...['--cacert', `${PKI}/etcd/ca.crt`],
  ...['--cert', `${PKI}/etcd/healthcheck-client.crt`],
  ...['--key', `${PKI}/etcd/healthcheck-client.key`],
];

// etcd's JSON gateway needs no etcdctl on the host, and writes the 64-bit IDs as text.
const CURL = ['curl', '--silent', '--show-error', '--noproxy', '*', '--max-time', '10', ...ETCD_LOGIN];

const memberList = z.object({
  members: z.array(
    z.object({
      ID: z.string(),
      name: z.string().default(''),
      peerURLs: z.array(z.string()),
      clientURLs: z.array(z.string()).default([]),
      isLearner: z.boolean().default(false),
    }),
  ),
});

async function call(host: Host, action: 'list' | 'remove', request: object): Promise<z.output<typeof memberList>> {
  const step = { what: `Asking etcd to ${action} members`, reason: 'EtcdUnavailable' };
  const url = `${LOCAL_ETCD}/v3/cluster/member/${action}`;
  const answer = await host.check(sh`${CURL} --data ${JSON.stringify(request)} ${url}`, step);
  const list = memberList.safeParse(answer.startsWith('{') ? JSON.parse(answer) : undefined);
  if (!list.success) throw host.problem('retry', step.reason, `${step.what} failed: ${answer.slice(0, 300)}`);
  return list.data;
}

/** The members as a master sees them, with the health of each. */
export async function listMembers(host: Host): Promise<EtcdMember[]> {
  const { members } = await call(host, 'list', { linearizable: true });
  const isHealthy = async (url: string | undefined): Promise<boolean> =>
    url !== undefined && /"health":\s*"true"/.test((await host.run(sh`${CURL} --url ${`${url}/health`}`)).stdout);
  return Promise.all(
    members.map(async ({ ID, name, peerURLs, clientURLs, isLearner }) => ({
      id: ID,
      name,
      ip: /\/\/([^:]+)/.exec(peerURLs[0] ?? '')?.[1] ?? '',
      learner: isLearner,
      healthy: await isHealthy(clientURLs[0]),
    })),
  );
}

/** Looks at the quorum once more, since a master may have failed after the plan was made. */
export async function removeMember(host: Host, id: string): Promise<void> {
  const members = await listMembers(host);
  const member = members.find((candidate) => candidate.id === id);
  if (!member) return;
  const objection = refuseRemoval(members, member);
  if (objection) throw new Problem(objection);
  await call(host, 'remove', { ID: id });
}

/** Before and after a master's etcd restarts, so that two are never down together. */
export function awaitHealthyEtcd(host: Host): Promise<void> {
  return waitUntil({ reason: 'EtcdUnavailable', seconds: 120 }, async () => {
    const down = (await listMembers(host)).filter(({ healthy, learner }) => !healthy && !learner);
    return down.length ? `etcd is down on ${down.map(({ name, ip }) => name || ip).join(', ')}.` : undefined;
  });
}

/** A line of script that runs one of etcd's tools from the image in `$image`, with these folders of the host. */
export function etcdTool(folders: string[], ...command: string[]): string {
  const mounts = folders.flatMap((folder) => ['--mount', `type=bind,src=${folder},dst=${folder},options=rbind:rw`]);
  return sh`ctr --namespace k8s.io run --rm --net-host ${mounts} "$image" "metalflow-$$-$(date +%s%N)" ${command}`;
}
