import type { KubeadmHost, KubeadmHosts } from '../../adapters/kubeadm/kubeadm-host.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { managedElsewhere } from '../../domain/kubeadm/consent/manager.js';
import { refuseClone } from '../../domain/kubeadm/hosts/hardware.js';
import { describeHolder, installStateOf, replacedOn } from '../../domain/kubeadm/hosts/install-state.js';
import type { NodeReport } from '../../domain/kubeadm/hosts/node-report.js';
import { foreignHostRefusal } from '../../domain/kubeadm/plan/refusals.js';
import type { InstallState } from '../../domain/kubeadm/state/observed.js';
import type { ClusterIdentity } from '../../domain/kubeadm/steps/context.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { Problem, retryable } from '../../domain/resource/problem.js';
import { sshTargetOf } from '../../domain/ssh/target.js';

const SLOW_LOOK_SECONDS = 1;

/** The management cluster, and the way to the hosts. */
export interface Clients {
  api: KubeApi;
  hosts: KubeadmHosts;
  /** Only the Metalflow worker has it. */
  backupDir?: string;
}

/** A cluster, with the way to its hosts. */
export interface HostAccess extends ClusterIdentity, Pick<Clients, 'hosts'> {
  /** The machine IDs in `status.leftBehind`. Only an inspection sets them. */
  formerMachines?: string[];
}

export interface InspectedHost {
  node: ClusterNode;
  host: KubeadmHost;
  report: NodeReport;
  holds: Exclude<InstallState, 'foreign'>;
}

export interface InspectedMember extends InspectedHost {
  ip: string;
}

export function readReport(
  host: KubeadmHost,
  { address, mac }: ClusterNode,
  { awaitsCommand = false } = {},
): Promise<NodeReport> {
  return host.node.report(address, mac, awaitsCommand);
}

/**
 * The one way in which a step gets at a host. It lets an earlier attempt's command finish, looks at what the host holds
 * now, and refuses one that holds another cluster or has another manager.
 */
export function withInspectedHost<T>(
  cluster: HostAccess,
  node: ClusterNode,
  work: (inspected: InspectedHost) => Promise<T>,
): Promise<T> {
  return cluster.hosts.withHost(sshTargetOf(cluster, node), async (host) => {
    const report = await readReport(host, node, { awaitsCommand: true });
    refuseClone(report, node);
    const holds = installStateOf(report, cluster);
    const since = replacedOn(report, cluster);
    if (since) throw new Problem(managedElsewhere(since, cluster.name));
    if (holds !== 'foreign') return work({ node, host, report, holds });
    throw new Problem(foreignHostRefusal([`${node.name} holds ${describeHolder(report, cluster)}`]));
  });
}

/** For a step that the plan meant for a node of the cluster. */
export function withMember<T>(
  cluster: HostAccess,
  node: ClusterNode,
  work: (member: InspectedMember) => Promise<T>,
): Promise<T> {
  return withInspectedHost(cluster, node, (found) => {
    const { member } = found.report;
    if (found.holds === 'member' && member) return work({ ...found, ip: member.ip });
    throw hostChanged(found.host);
  });
}

export function hostChanged(host: KubeadmHost): Problem {
  return host.problem(
    'retry',
    'HostChanged',
    'the host no longer holds what the plan was made for. It will be planned again.',
  );
}

/** For a look that may well fail, as at a host that is off. A bug is still thrown. */
export async function unlessFailing<T>(looking: Promise<T>): Promise<T | undefined> {
  try {
    return await looking;
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}

/**
 * For hosts and their clusters, which we cannot watch. Looks once a second, and gives what it saw last. After a slow look
 * it rests about as long, since on a host that is overloaded our looks would hold up what we wait for.
 */
export async function lookUntil<T>(
  { clock }: Pick<KubeadmHosts, 'clock'>,
  seconds: number,
  look: () => Promise<T>,
  isEnough: (seen: T) => boolean,
): Promise<T> {
  let deadline: number | undefined;
  for (;;) {
    const start = performance.now();
    const seen = await look();
    if (isEnough(seen) || seconds === 0) return seen;
    const [now, tookSeconds] = [await clock.now(), (performance.now() - start) / 1000];
    deadline ??= now + seconds;
    if (now >= deadline) return seen;
    await clock.sleep(Math.max(1, Math.min(tookSeconds - SLOW_LOOK_SECONDS, deadline - now)));
  }
}

/** `missing` gives what is still lacking, or nothing. */
export async function waitUntil(
  host: KubeadmHost,
  { reason, seconds }: { reason: string; seconds: number },
  missing: () => Promise<string | undefined>,
): Promise<void> {
  const lack = await lookUntil(host, seconds, missing, (seen) => seen === undefined);
  if (lack !== undefined) throw retryable(reason, lack);
}
