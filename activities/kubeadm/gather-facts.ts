import { podRangesOf, routesScript } from '../../domain/kubeadm/bridge.js';
import type { ClusterFacts, HostFacts } from '../../domain/kubeadm/facts.js';
import { installStateOf, hostFactsOf } from '../../domain/kubeadm/install-state.js';
import type { HostReport } from '../../domain/kubeadm/host-report.js';
import { markingPatch, type Marks } from '../../domain/kubeadm/marks.js';
import { HOST_GONE } from '../../domain/kubeadm/plan/removals.js';
import type { Settings } from '../../domain/kubeadm/settings.js';
import { isMaster, type ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import type { Cluster, ClusterNode } from '../../domain/provisioning/cluster.js';
import { CONFIG_MAPS, isReady, NODES, type KubeNode } from '../../domain/resource/builtin.js';
import { Problem, type Obstacle } from '../../domain/resource/problem.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { drainStartedAt } from '../drain/cordon.js';
import { openCluster, whyNotReady } from './cluster-access.js';
import { listMembers } from './etcd.js';
import { KUBEADM, readReport, type Clients } from './node-access.js';
import { APPLIED } from './steps/apply-manifests.js';
import { isDnsReady } from './steps/verify-cluster.js';

const HOSTS_AT_ONCE = 50;

export interface Reports {
  /** By record. */
  reports: Map<string, HostReport>;
  unreachable: Map<string, Obstacle>;
}

/** With `patient`, a command that an earlier workflow left running ends first, so that its host is not seen half-way. */
export async function gatherReports({ ssh }: Clients, cluster: Cluster, patient: boolean): Promise<Reports> {
  const found: Reports = { reports: new Map(), unreachable: new Map() };
  const look = async (node: ClusterNode): Promise<void> => {
    try {
      if (node.state === 'Unavailable') {
        const message = `${cluster.name}/${node.name}: ${node.message ?? 'its host is gone.'}`;
        throw new Problem({ remedy: 'wait', reason: HOST_GONE, message });
      }
      const report = await ssh.withHost(sshTargetOf(cluster, node), async (host) => {
        if (patient) await host.awaitDetached(KUBEADM);
        return readReport(host, node);
      });
      found.reports.set(node.record, report);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      found.unreachable.set(node.record, error.toObstacle());
    }
  };
  await mapConcurrently(HOSTS_AT_ONCE, [...cluster.nodes, ...cluster.leaving], look);
  return found;
}

/** The CA on a master that this Provisioning has made, if the worker died before it could be recorded. */
export function unrecordedIdentity(cluster: Cluster, { reports }: Reports): string | undefined {
  return [...cluster.nodes, ...cluster.leaving]
    .flatMap(({ record }) => reports.get(record) ?? [])
    .find((report) => installStateOf(report, cluster) === 'member')?.identity;
}

export interface LiveCluster extends ClusterFacts {
  kubeNodes: KubeNode[];
}

/** The cluster as the first master that answers sees it. */
export async function readLiveCluster(
  { ssh }: Clients,
  owner: ClusterIdentity,
  masters: ClusterNode[],
  marks: Map<string, Marks>,
): Promise<LiveCluster | undefined> {
  for (const node of masters) {
    const looking = ssh.withHost(sshTargetOf(owner, node), async (host): Promise<LiveCluster | undefined> => {
      const master = await openCluster(host);
      if (await whyNotReady(master)) return undefined;
      const [etcd, kubeNodes, applied, dnsReady] = await Promise.all([
        listMembers(host),
        master.cluster.list(NODES),
        master.cluster.get(CONFIG_MAPS, APPLIED),
        isDnsReady(master.cluster),
      ]);
      const registrations = kubeNodes.map((kubeNode) => {
        const wanted = marks.get(kubeNode.metadata.name);
        const marked = !wanted || !markingPatch(kubeNode, wanted);
        return [
          kubeNode.metadata.name,
          { ready: isReady(kubeNode), draining: drainStartedAt(kubeNode) > 0, marked },
        ] as const;
      });
      return {
        via: node.record,
        etcd,
        nodes: new Map(registrations),
        manifests: applied?.data?.digest,
        dnsReady,
        kubeNodes,
      };
    });
    const live = await looking.catch((error: unknown) =>
      error instanceof Problem ? undefined : Promise.reject(error as Error),
    );
    if (live) return live;
  }
  return undefined;
}

export function hostFactsFor(
  cluster: Cluster & ClusterIdentity,
  settings: Settings,
  { reports }: Reports,
  live: LiveCluster | undefined,
): Map<string, HostFacts> {
  const ranges = settings.network === 'bridge' ? podRangesOf(live?.kubeNodes ?? []) : [];
  const hosts = new Map<string, HostFacts>();
  for (const node of [...cluster.nodes, ...cluster.leaving]) {
    const report = reports.get(node.record);
    if (!report) continue;
    const own = ranges.find((range) => range.node === node.name);
    const routed = own !== undefined && report.routes === routesScript(own, ranges, settings).trim();
    hosts.set(node.record, { ...hostFactsOf(report, cluster, isMaster(node)), routed });
  }
  return hosts;
}
