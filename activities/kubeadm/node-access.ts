import { setTimeout as sleep } from 'node:timers/promises';
import { describeHolder, installStateOf } from '../../domain/kubeadm/install-state.js';
import type { InstallState } from '../../domain/kubeadm/facts.js';
import { parseReport, REPORT_SCRIPT, type HostReport } from '../../domain/kubeadm/host-report.js';
import { foreignHostRefusal } from '../../domain/kubeadm/plan/refusals.js';
import type { ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { Problem, retryable } from '../../domain/resource/problem.js';
import { sh } from '../../domain/ssh/shell.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import type { Host } from '../../adapters/ssh/host.js';
import type { SshHosts } from '../../adapters/ssh/hosts.js';

/** All of our long commands on a host share this name, and so one lock. */
export const KUBEADM = 'kubeadm';

/** The management cluster, and the way to the hosts. */
export interface Clients {
  api: KubeApi;
  ssh: SshHosts;
}

export interface InspectedHost {
  host: Host;
  report: HostReport;
  holds: Exclude<InstallState, 'foreign'>;
}

export async function readReport(host: Host, { address, mac }: ClusterNode): Promise<HostReport> {
  const from = Date.now();
  const output = await host.check(REPORT_SCRIPT, { what: 'Looking at the host', env: { ADDRESS: address } });
  return parseReport(output, { from, to: Date.now(), mac });
}

/**
 * The one way in which a step gets at a host. It lets an earlier attempt's command finish, looks at what the host holds
 * now, and refuses one that holds another cluster.
 */
export function visit<T>(
  { ssh }: Pick<Clients, 'ssh'>,
  cluster: ClusterIdentity,
  node: ClusterNode,
  work: (visit: InspectedHost) => Promise<T>,
): Promise<T> {
  return ssh.withHost(sshTargetOf(cluster, node), async (host) => {
    await host.awaitDetached(KUBEADM);
    const report = await readReport(host, node);
    const holds = installStateOf(report, cluster);
    if (holds !== 'foreign') return work({ host, report, holds });
    throw new Problem(foreignHostRefusal([`${node.name} holds ${describeHolder(report, cluster)}`]));
  });
}

/** Like `visit`, for a step that the plan meant for a node of the cluster. */
export function withMember<T>(
  clients: Pick<Clients, 'ssh'>,
  cluster: ClusterIdentity,
  node: ClusterNode,
  work: (visit: InspectedHost & { ip: string }) => Promise<T>,
): Promise<T> {
  return visit(clients, cluster, node, (found) => {
    const { member } = found.report;
    if (found.holds === 'member' && member) return work({ ...found, ip: member.ip });
    throw hostChanged(found.host);
  });
}

export function hostChanged(host: Host): Problem {
  return host.problem(
    'retry',
    'HostChanged',
    'the host no longer holds what the plan was made for. It will be planned again.',
  );
}

// A proxy in root's environment would end up in the static pods, and catch their calls to each other.
const PREAMBLE = 'unset HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy KUBECONFIG';

export interface LongCommand {
  what: string;
  reason: string;
  script: (string | false | undefined)[];
}

/** Runs a script that neither a lost connection nor a lost worker interrupts. Its secrets never reach the disk. */
export async function runToTheEnd(host: Host, { what, reason, script }: LongCommand): Promise<void> {
  const key = what.replaceAll(' ', '-');
  const result = await host.runDetached({
    name: KUBEADM,
    key,
    script: [PREAMBLE, ...script].filter(Boolean).join('\n'),
  });
  if (result.status === 0) return;
  // What kubeadm's checks find on the host stays until a person mends it. A registry or a cluster may come back.
  const isLasting = /\[ERROR (?!ImagePull|CreateJob|ControlPlaneNodesReady|CRI)/.test(result.output);
  throw host.failure(isLasting ? { what, reason: 'PreflightFailed', remedy: 'stall' } : { what, reason }, result);
}

/** A line of script that writes a whole file or none of it. `printf` is built in, so the text shows in no `ps`. */
export function put(path: string, text: string): string {
  return sh`(umask 077; printf %s ${text} >${`${path}.new`}); mv ${`${path}.new`} ${path}`;
}

/** For hosts and their clusters, which we cannot watch. `missing` gives what is still lacking, or nothing. */
export async function waitUntil(
  { reason, seconds }: { reason: string; seconds: number },
  missing: () => Promise<string | undefined>,
): Promise<void> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const lack = await missing();
    if (lack === undefined) return;
    if (Date.now() > deadline) throw retryable(reason, lack);
    await sleep(1000);
  }
}
