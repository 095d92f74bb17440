import type { ApiOptions, KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { CHART_RECORDS, parseChartRecords } from '../../../domain/charts/record.js';
import { REWRITTEN } from '../../../domain/features/encryption/stages.js';
import type { Settings } from '../../../domain/features/pools.js';
import { isDenial } from '../../../domain/kubeadm/gate/api-access.js';
import type { Fault } from '../../../domain/kubeadm/gate/faults.js';
import { KEPT_KUBE_PROXY, KUBE_PROXY, parseKeptCopy } from '../../../domain/kubeadm/gate/kube-proxy.js';
import { refuseClone } from '../../../domain/kubeadm/hosts/hardware.js';
import { identityOf } from '../../../domain/kubeadm/kubeconfig.js';
import type { Observed, Registration } from '../../../domain/kubeadm/state/observed.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import {
  CONFIG_MAPS,
  DAEMON_SETS,
  internalIpOf,
  isReady,
  readyMessageOf,
  type Deployment,
  type KubeNode,
} from '../../../domain/resource/builtin.js';
import type { Obstacle } from '../../../domain/resource/problem.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import { DRAIN_GIVEN_UP, drainStartedAt } from '../../drain/cordon.js';
import { isDnsUp, openCluster, readDns, readOrObstacle, type Master } from '../cluster-access.js';
import { approveServingCertificates } from '../gate/kubelets.js';
import { readLastingFaults } from '../gate/read-faults.js';
import { lookUntil, unlessFailing, type HostAccess } from '../node-access.js';
import { quoteDns, quoteNetworkOf } from '../pod-trouble.js';
import { APPLIED } from '../steps/apply-manifests.js';
import { readPolicies } from '../steps/network-policies.js';
import { readWorkloadFaults } from '../workloads.js';

const NODES_QUOTED = 3;

export interface LiveCluster extends Pick<Observed, 'etcd' | 'cluster' | 'denial'> {
  kubeNodes: KubeNode[];
}

export interface ClusterLook extends ApiOptions {
  settings: Settings;
  /** For an API server that has just been restarted, which is no outage. */
  patienceSeconds: number;
  /** The nodes whose serving certificates are approved first. Nothing else in the cluster is written. */
  certifies: ClusterNode[];
  /** Whether a fault needs no time to show that it lasts. */
  isOldNews: (fault: Fault) => boolean;
}

/** The cluster as the first master that answers sees it. With no API anywhere, still what etcd knows of its members. */
export async function lookAtCluster(
  access: HostAccess,
  masters: ClusterNode[],
  options: ClusterLook,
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
  let denial: Obstacle | undefined;
  const look = (): Promise<LiveCluster | undefined> => {
    denial = undefined;
    return firstAnswer(async (host, node) => {
      const [master, identification] = await Promise.all([openCluster(host, options), host.node.identify()]);
      refuseClone(identification, node);
      if (identityOf(master.credentials.ca) !== access.identity) return undefined;
      const answer = await readOrObstacle(master, () => readCluster(access, master, node.record, options));
      if ('obstacle' in answer && isDenial(answer.obstacle)) denial ??= answer.obstacle;
      return 'value' in answer ? answer.value : undefined;
    });
  };
  const live = await lookUntil(access.hosts, masters.length ? options.patienceSeconds : 0, look, Boolean);
  return live ?? { etcd: await firstAnswer(({ etcd }) => etcd.members({ stale: true })), kubeNodes: [], denial };
}

async function readCluster(
  access: HostAccess,
  master: Master,
  via: string,
  { settings, certifies, isOldNews }: ClusterLook,
): Promise<LiveCluster> {
  const { host, cluster } = master;
  // An admission policy that refuses the approval is no outage. The kubelet that lacks its certificate is named below.
  if (certifies.length)
    await unlessFailing(approveServingCertificates({ ...access, settings }, master, () => certifies));
  const etcd = await host.etcd.members({ withFullness: true });
  const { nodes: kubeNodes, silent, faults } = await readLastingFaults(master, etcd, isOldNews);
  const [applied, kept, dns] = await Promise.all([
    cluster.get(CONFIG_MAPS, APPLIED),
    cluster.get(CONFIG_MAPS, KEPT_KUBE_PROXY),
    readDns(cluster),
  ]);
  const dnsReady = await isDnsUp(cluster, dns);
  const nodes = new Map(
    kubeNodes.map((node) => [node.metadata.name, registrationOf(node, silent.includes(node.metadata.name))]),
  );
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
      hasHadNetwork: wasRolledOut(dns) || (dnsReady && kubeNodes.some(isReady)),
      faults: [...faults, ...(await readWorkloadFaults(cluster, settings.workloads))],
      kubeProxyChange: parseKeptCopy(kept)?.digest,
      hasKubeProxy: settings.kubeProxy === false && !!(await cluster.get(DAEMON_SETS, KUBE_PROXY)),
      charts: settings.charts && parseChartRecords(await cluster.get(CONFIG_MAPS, CHART_RECORDS)),
      policies: await readPolicies(cluster, settings),
      rewrittenWith: (await cluster.get(CONFIG_MAPS, REWRITTEN))?.data?.key,
    },
  };
}

/** CoreDNS needs a pod network, and its Deployment keeps the note that it has been rolled out. */
function wasRolledOut({ spec, status }: Partial<Deployment> = {}): boolean {
  return spec?.replicas !== 0 && (status?.conditions ?? []).some(({ reason }) => reason === 'NewReplicaSetAvailable');
}

function registrationOf(node: KubeNode, isSilent: boolean): Registration {
  return {
    ready: isReady(node) && !isSilent,
    ip: internalIpOf(node),
    isSilent,
    message: isReady(node) && isSilent ? 'its kubelet does not renew its Lease' : readyMessageOf(node),
    draining: drainStartedAt(node) > 0,
    drainGivenUp: node.metadata.annotations?.[DRAIN_GIVEN_UP] !== undefined,
  };
}
