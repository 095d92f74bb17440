import { STATIC_PODS } from '../../node/paths.js';
import type { KubeNode, Pod } from '../../resource/builtin.js';
import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import type { EtcdMember } from '../state/observed.js';
import { describeFault, etcdFault, isKnown, type Fault } from './faults.js';
import { crashingPod, quote, type NodeHealth } from './node-health.js';

export function unhealthyObstacle(change: string, faults: string[]): Obstacle {
  return {
    remedy: 'retry',
    reason: 'ClusterUnhealthy',
    message: `${change} waits for a healthy cluster: ${listSome(faults)}. Repair that, or remove the node from the spec.`,
  };
}

/** Whatever was healthy before the work began must still be. */
export function refuseWorseHealth(faults: Fault[], knownFaults: Fault[]): Obstacle | undefined {
  const fresh = faults.filter((fault) => !isKnown(fault, knownFaults));
  if (fresh.length === 0) return undefined;
  const { message, ...obstacle } = unhealthyObstacle('The change', fresh.map(describeFault));
  return {
    ...obstacle,
    message: `${message} If the change is not the cause, \`metalflow retry\` goes on all the same.`,
  };
}

/** With three members or more, etcd must keep its quorum without this master. With fewer, all must be healthy. */
export function refuseMasterRestart(members: EtcdMember[], master: string): Obstacle | undefined {
  const voters = members.filter(({ learner }) => !learner);
  const down = voters.filter(({ healthy }) => !healthy);
  const left = voters.filter(({ healthy, name }) => healthy && name !== master);
  if (voters.length >= 3 ? left.length > voters.length / 2 : down.length === 0) return undefined;
  return {
    remedy: 'retry',
    reason: 'QuorumAtRisk',
    message:
      `${master} is left alone, since a restart there could cost etcd its quorum: ${listSome(down.map(etcdFault).map(describeFault))}. ` +
      'Bring that master back, or remove it from the spec.',
  };
}

/**
 * Work that cannot be undone counts as done on a master once it has run there, so a later plan passes that master by even
 * if it never came back. A master whose etcd is down too is left to the rule of the quorum.
 */
export function refuseBesideUnreadyMaster(
  node: string,
  { members, nodes, mirrorPods }: { members: EtcdMember[]; nodes: KubeNode[]; mirrorPods: Pod[] },
): Obstacle | undefined {
  // A master's kubelet reports to the API server beside it, so it falls silent with that server, and its pods read ready.
  const isSilent = (name: string): boolean =>
    nodes.some(
      ({ metadata, status }) =>
        metadata.name === name &&
        status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'Unknown'),
    );
  const isUnready = (name: string): boolean =>
    mirrorPods.some(
      ({ metadata, status }) => metadata.name === name && status?.containerStatuses?.some(({ ready }) => !ready),
    );
  const faultsOn = (master: string): string[] =>
    isSilent(master)
      ? [`the kubelet or the API server on ${master} is down`]
      : STATIC_PODS.filter((pod) => isUnready(`${pod}-${master}`)).map((pod) => `${pod} on ${master} is not ready`);

  // Work on a node that is down costs nothing more, and may be what it needs.
  if (isSilent(node)) return undefined;
  const faults = members.filter(({ name, healthy }) => healthy && name !== node).flatMap(({ name }) => faultsOn(name));
  return faults.length ? unhealthyObstacle(`The work on ${node}`, faults) : undefined;
}

/** What an act should have brought about. */
export interface Expectation {
  /** When the act began, on the host's clock. */
  since: number;
  controlPlane: boolean;
  /** The static pods that must have started anew. */
  restartedPods: string[];
  /** By static pod: its count of restarts before an act that ends its container and leaves its manifest. */
  earlierRestarts?: Record<string, number>;
  /** The kubelet's count of restarts just after the act. */
  kubeletRestarts: number;
  mustBeReady: boolean;
}

/** What the cluster says of a node. */
export interface ClusterView {
  /** When the kubelet last renewed its Lease, in seconds on its own clock. */
  leaseRenewedAt: number;
  /** Why the Node is not Ready. */
  notReady?: string;
  /** The containers that have passed the kubelet's probes. */
  readyContainers: string[];
  etcdHealthy: boolean;
  /** Why the API server does not reach the kubelet, which it did before. */
  unreached?: string;
}

export type Verdict = { isBack: true } | { isBack: false; isFinal: boolean; cause: string };

// A kubelet takes its Lease as it starts, and can still exit after that. Its next renewal shows that it has stayed.
const SETTLING_SECONDS = 5;

/**
 * Whether a node has come back, on evidence that is newer than the act: a Node reads Ready for most of a minute after
 * its kubelet has died, and an old static pod answers until the new one replaces it. `view` is text if the API is down.
 */
export function judgeNode(expected: Expectation, health: NodeHealth, view: ClusterView | string): Verdict {
  const { since, restartedPods } = expected;
  const { kubelet } = health;
  const crash =
    !kubelet.running && kubelet.restarts > expected.kubeletRestarts
      ? quote('The kubelet', kubelet)
      : crashingPod(health, restartedPods, since, expected.earlierRestarts);
  if (crash) return { isBack: false, isFinal: true, cause: crash };

  const cause = whyProcessesAreNotBack(expected, health) ?? whyClusterLacksNode(expected, health, view);
  return cause === undefined ? { isBack: true } : { isBack: false, isFinal: false, cause };
}

function whyProcessesAreNotBack(
  { since, restartedPods, controlPlane }: Expectation,
  health: NodeHealth,
): string | undefined {
  const { kubelet, containerd, pods } = health;
  // One that keeps exiting runs for a moment each time.
  const isContainerdUp = containerd.running && health.now - containerd.startedAt >= SETTLING_SECONDS;
  if (!isContainerdUp) return quote('containerd', containerd);
  if (!kubelet.running || !kubelet.answers) return quote('The kubelet', kubelet);
  for (const name of controlPlane ? STATIC_PODS : []) {
    const pod = pods[name];
    const isOld = restartedPods.includes(name) && (pod?.startedAt ?? 0) < since;
    if (!pod || isOld) return `No new ${name} has started. ${quote('The kubelet', kubelet)}`;
    if (!pod.running) return quote(name, pod);
  }
  return undefined;
}

export function whyClusterLacksNode(
  { since, restartedPods, mustBeReady }: Expectation,
  { kubelet, pods }: NodeHealth,
  view: ClusterView | string,
): string | undefined {
  if (typeof view === 'string') {
    const server = pods['kube-apiserver'];
    return server ? `${view}\n${quote('kube-apiserver', server)}` : view;
  }
  for (const name of restartedPods) {
    const pod = pods[name];
    if (pod && !view.readyContainers.includes(pod.container)) return `${name} is not ready. ${quote('It', pod)}`;
  }
  if (!view.etcdHealthy) return `Its etcd member is not healthy. ${quote('etcd', pods.etcd ?? kubelet)}`;
  if (view.leaseRenewedAt <= Math.max(since, kubelet.startedAt) + SETTLING_SECONDS)
    return `The kubelet does not renew its Lease. ${quote('It', kubelet)}`;
  return view.notReady && mustBeReady ? `The Node is not Ready: ${view.notReady}` : view.unreached;
}
