import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { CHART_RECORDS, parseChartRecords } from '../../../domain/charts/record.js';
import { REWRITTEN } from '../../../domain/features/encryption/stages.js';
import type { Settings } from '../../../domain/features/pools.js';
import { KEPT_KUBE_PROXY, KUBE_PROXY, parseKeptCopy } from '../../../domain/kubeadm/gate/kube-proxy.js';
import type { ClusterFacts, EtcdMember, Registration } from '../../../domain/kubeadm/state/observed.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import {
  CONFIG_MAPS,
  DAEMON_SETS,
  isReady,
  NODES,
  readyMessageOf,
  type KubeNode,
} from '../../../domain/resource/builtin.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import { DRAIN_GIVEN_UP, drainStartedAt } from '../../drain/cordon.js';
import { isDnsReady, openCluster, readIfReady, type Master } from '../cluster-access.js';
import { lookUntil, unlessFailing, type HostAccess } from '../node-access.js';
import { quoteDns, quoteNetworkOf } from '../pod-trouble.js';
import { APPLIED } from '../steps/apply-manifests.js';
import { readWorkloadFaults } from '../workloads.js';

const NODES_QUOTED = 3;

export interface LiveCluster {
  etcd?: EtcdMember[];
  cluster?: ClusterFacts;
  kubeNodes: KubeNode[];
}

/**
 * The cluster as the first master that answers sees it. With no API anywhere, still what etcd knows of its members. An
 * API server that has just been restarted is no outage, so it gets `patienceSeconds`.
 */
export async function lookAtCluster(
  access: HostAccess,
  masters: ClusterNode[],
  settings: Settings,
  patienceSeconds: number,
): Promise<LiveCluster> {
  const firstAnswer = async <T>(
    ask: (host: KubeadmHost, node: ClusterNode) => Promise<T | undefined>,
  ): Promise<T | undefined> => {
    for (const node of masters) {
      const answer = await unlessFailing(access.hosts.withHost(sshTargetOf(access, node), (host) => ask(host, node)));
      if (answer) return answer;
    }
    return undefined;
  };
  const look = (): Promise<LiveCluster | undefined> =>
    firstAnswer(async (host, { record }) => readCluster(await openCluster(host), record, settings));
  const live = await lookUntil(access.hosts, masters.length ? patienceSeconds : 0, look, Boolean);
  return live ?? { etcd: await firstAnswer(({ etcd }) => etcd.members({ stale: true })), kubeNodes: [] };
}

export async function readCluster(master: Master, via: string, settings: Settings): Promise<LiveCluster | undefined> {
  const { host, cluster } = master;
  const live = await readIfReady(master, async (): Promise<LiveCluster> => {
    const [etcd, kubeNodes, applied, kept, dnsReady] = await Promise.all([
      host.etcd.members(),
      cluster.list(NODES),
      cluster.get(CONFIG_MAPS, APPLIED),
      cluster.get(CONFIG_MAPS, KEPT_KUBE_PROXY),
      isDnsReady(cluster),
    ]);
    const nodes = new Map(kubeNodes.map((node) => [node.metadata.name, registrationOf(node)]));
    for (const [name, node] of [...nodes].filter(([, { ready }]) => !ready).slice(0, NODES_QUOTED))
      node.networkTrouble = await quoteNetworkOf(cluster, name);
    const dnsTrouble = dnsReady ? undefined : await quoteDns(cluster);
    return {
      etcd,
      kubeNodes,
      cluster: {
        via,
        nodes,
        dnsReady,
        dnsTrouble,
        manifests: applied?.data?.digest,
        network: applied?.data?.network,
        workloadFaults: await readWorkloadFaults(cluster, settings.workloads),
        kubeProxyChange: parseKeptCopy(kept)?.digest,
        hasKubeProxy: settings.kubeProxy === false && !!(await cluster.get(DAEMON_SETS, KUBE_PROXY)),
        charts: settings.charts && parseChartRecords(await cluster.get(CONFIG_MAPS, CHART_RECORDS)),
        rewrittenWith: settings.encryptSecrets ? (await cluster.get(CONFIG_MAPS, REWRITTEN))?.data?.key : undefined,
      },
    };
  });
  return typeof live === 'string' ? undefined : live;
}

function registrationOf(node: KubeNode): Registration {
  return {
    ready: isReady(node),
    message: readyMessageOf(node),
    draining: drainStartedAt(node) > 0,
    drainGivenUp: node.metadata.annotations?.[DRAIN_GIVEN_UP] !== undefined,
  };
}
