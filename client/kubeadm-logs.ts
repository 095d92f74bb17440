import { mapConcurrently } from '../adapters/concurrently.js';
import { KUBEADM } from '../adapters/kubeadm/commands.js';
import { runningClusterOf } from '../activities/kubeadm/running-cluster.js';
import { SshHosts } from '../adapters/ssh/hosts.js';
import { isClaimed, type ClusterNode } from '../domain/provisioning/cluster.js';
import type { Provisioning } from '../domain/provisioning/schema.js';
import { Problem } from '../domain/resource/problem.js';
import { outputPathOf } from '../domain/ssh/detached.js';
import { sh } from '../domain/ssh/shell.js';
import { sshTargetOf } from '../domain/ssh/target.js';
import type { Session } from './session.js';

const LINES = 60;
const HOSTS_AT_ONCE = 20;

/** The end of each node's latest run of apt and of kubeadm, read over this machine's own SSH connections. */
export async function kubeadmLogs({ api }: Pick<Session, 'api'>, provisioning: Provisioning): Promise<string> {
  const cluster = runningClusterOf(provisioning);
  const nodes = (provisioning.status?.nodes ?? []).filter(isClaimed).filter(({ state }) => state !== 'Unavailable');
  const ssh = new SshHosts(api);
  const script = sh`tail -v -n ${LINES} ${['apt', KUBEADM].map(outputPathOf)} 2>/dev/null || :`;
  const read = async (node: ClusterNode): Promise<string> => {
    const output = await ssh
      .withHost(sshTargetOf(cluster, node), async (host) =>
        host.redact((await host.run(script)).stdout.replaceAll('\r', '\n')),
      )
      .catch((error: unknown) => (error instanceof Problem ? error.message : Promise.reject(error as Error)));
    const lines = output.split('\n').filter((line) => line.trim());
    return (lines.length ? lines : ['Nothing has run here yet.']).map((line) => `${node.name} | ${line}`).join('\n');
  };
  return (await mapConcurrently(HOSTS_AT_ONCE, nodes, read).finally(() => ssh.close())).join('\n');
}
