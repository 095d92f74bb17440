import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import {
  podTrafficFault,
  PROBE_PODS,
  probePod,
  withOwnNetworkNote,
  type Probe,
} from '../../../domain/kubeadm/network/pod-traffic.js';
import { PATHS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { isReady, PODS, type Pod } from '../../../domain/resource/builtin.js';
import { retryable } from '../../../domain/resource/problem.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import { readDns, withCluster, type Master } from '../cluster-access.js';
import { lookUntil, waitUntil, withMember } from '../node-access.js';
import { sandboxImageAmong } from '../node/inspect.js';
import { quoteNetworkOf, quotePod } from '../pod-trouble.js';
import type { StepScope } from '../step-scope.js';
import { configOfHost } from './prepare-node.js';

const BLOCKED = 'PodTrafficBlocked';

interface Endpoint {
  node: ClusterNode;
  address: string;
  container: string;
}

/** Shows that pods on new `nodes` reach each other, pods on `peers`, a Service and DNS. It leaves no pod behind. */
export function checkPodTraffic(
  scope: StepScope,
  nodes: ClusterNode[],
  peers: ClusterNode[],
  dns: boolean,
): Promise<void> {
  return withCluster(scope, async (master) => {
    const { host, cluster } = master;
    const coreDns = await readDns(cluster);
    const needsDns = coreDns !== undefined && (dns || Boolean(coreDns.status?.availableReplicas));
    await deleteProbePods(cluster);
    try {
      const endpoints = await startProbePods(scope, master, nodes, peers);
      await onEach(scope, endpoints, (own, { container }) => own.node.listenInPod(container));
      await waitUntil(host, { reason: BLOCKED, seconds: 20 }, async () =>
        withOwnNetworkNote(
          await whyBlocked(scope, cluster, await probe(scope, endpoints, nodes), needsDns),
          scope.settings,
        ),
      );
    } finally {
      await deleteProbePods(cluster);
    }
    // Last, since no later plan has this step, and so none would remove the pods.
    const proven = nodes.map((node) => ({ node }));
    await onEach(scope, proven, ({ os }) => os.files.remove([PATHS.unproven]));
  });
}

function onEach<E extends Pick<Endpoint, 'node'>, T>(
  scope: StepScope,
  endpoints: E[],
  work: (host: KubeadmHost, endpoint: E) => Promise<T>,
): Promise<T[]> {
  return Promise.all(
    endpoints.map((endpoint) =>
      scope.hosts.withHost(sshTargetOf(scope, endpoint.node), (host) => work(host, endpoint)),
    ),
  );
}

async function deleteProbePods(cluster: KubeApi): Promise<void> {
  for (const { metadata } of await cluster.list(PODS, PROBE_PODS))
    await cluster.delete(PODS, metadata, { gracePeriodSeconds: 0 });
}

async function startProbePods(
  scope: StepScope,
  { host, cluster }: Master,
  nodes: ClusterNode[],
  peers: ClusterNode[],
): Promise<Endpoint[]> {
  const all = [...nodes, ...peers];
  // A node has pulled this image, or it could run no pod at all.
  const image = await withMember(scope, nodes[0] as ClusterNode, async (member) =>
    sandboxImageAmong(await member.host.kubeadm.listImages(configOfHost(scope, member))),
  );
  for (const { name } of all) await cluster.create(PODS, probePod(name, image ?? ''));

  const hasSettled = (pod: Pod): boolean => isReady(pod) || pod.status?.phase === 'Failed';
  const pods = await lookUntil(
    host,
    60,
    () => cluster.list(PODS, PROBE_PODS),
    (seen) => seen.every(hasSettled),
  );
  const endpoints: Endpoint[] = [];
  for (const node of all) {
    const pod = pods.find(({ spec }) => spec?.nodeName === node.name);
    const [address, id] = [pod?.status?.podIP, pod?.status?.containerStatuses?.[0]?.containerID];
    if (pod && isReady(pod) && address && id) endpoints.push({ node, address, container: id.replace(/.*\//, '') });
    // A peer may be full, which says nothing of the new nodes, as long as there is another to talk to.
    else if (nodes.includes(node) || (node === all.at(-1) && endpoints.length < 2)) {
      const causes = [pod && (await quotePod(cluster, pod)), await quoteNetworkOf(cluster, node.name)];
      throw retryable(BLOCKED, [`No pod starts on ${node.name}.`, ...causes].filter(Boolean).join(' '));
    }
  }
  return endpoints;
}

/** Paths between two peers, and from a peer to Services, are not in question. */
function probe(scope: StepScope, endpoints: Endpoint[], nodes: ClusterNode[]): Promise<Probe[]> {
  return onEach(scope, endpoints, async (host, { node, address, container }) => {
    const isNew = nodes.includes(node);
    const others = endpoints.filter((other) => other.node !== node && (isNew || nodes.includes(other.node)));
    const result = await host.node.dialFromPod(
      container,
      others.map((other) => other.address),
    );
    return { node: node.name, address, result: isNew ? result : { ...result, service: 'ok', dns: true } };
  });
}

async function whyBlocked(
  { settings }: StepScope,
  cluster: KubeApi,
  probes: Probe[],
  needsDns: boolean,
): Promise<string | undefined> {
  const fault = podTrafficFault(probes, settings, needsDns);
  if (!fault) return undefined;
  for (const { node } of probes) {
    const quote = await quoteNetworkOf(cluster, node);
    if (quote) return `${fault} ${quote}`;
  }
  return fault;
}
