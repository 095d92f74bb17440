import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { KEEPALIVED_UNIT } from '../../../domain/features/virtual-ip/keepalived.js';
import { faultsAgainst, kubeletFault } from '../../../domain/kubeadm/gate/cluster-faults.js';
import { etcdFault, isKnown, nodeFault } from '../../../domain/kubeadm/gate/faults.js';
import {
  judgeNode,
  whyClusterLacksNode,
  type ClusterView,
  type Expectation,
} from '../../../domain/kubeadm/gate/gate.js';
import { expectsNetwork } from '../../../domain/kubeadm/network/pod-traffic.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import { isReady, LEASES, NODES, PODS, readyMessageOf } from '../../../domain/resource/builtin.js';
import { clip } from '../../../domain/resource/text.js';
import { openCluster, readIfReady, withMaster, type Master } from '../cluster-access.js';
import { unlessFailing, type InspectedMember } from '../node-access.js';
import type { StepScope } from '../step-scope.js';
import { approveForStep, whyUnreached } from './kubelets.js';
import { awaitVerdict, type Judge } from './node-gate.js';

/** While the cluster still lacks a node, its host can only tell of a crash. Asking costs it time that it needs to start. */
const LOOKS_PER_ASKING = 3;

/** What an act has restarted, and when it began. With neither, the node only has to be up. */
type Restarts = Partial<Pick<Expectation, 'since' | 'restartedPods' | 'earlierRestarts'>>;

/** Judges the kubelet and, on a master, the control plane and its own API server. */
export function nodeComesBack(scope: StepScope, member: InspectedMember, restarts: Restarts = {}): Judge {
  const { node, host } = member;
  const judgeThrough = async (apiHost: KubeadmHost): ReturnType<Judge> => {
    const master = await openCluster(apiHost);
    let health = await host.node.health();
    let looks = 0;
    const expected: Expectation = {
      since: 0,
      restartedPods: [],
      ...restarts,
      controlPlane: isMaster(node),
      kubeletRestarts: health.kubelet.restarts,
      mustBeReady: expectsNetwork(scope.settings) && !scope.knownFaults.includes(nodeFault(node.name)),
    };
    return awaitVerdict(scope, member, async () => {
      // The cluster first: a node passes only on health that is no older than what the cluster says of it.
      const view = await readIfReady(master, () => viewOf(scope, member, master));
      if (++looks % LOOKS_PER_ASKING === 0 || !whyClusterLacksNode(expected, health, view))
        health = await host.node.health();
      return judgeNode(expected, health, view);
    });
  };
  return () => (isMaster(node) ? judgeThrough(host) : withMaster(scope, judgeThrough));
}

async function viewOf(scope: StepScope, { node, host, ip }: InspectedMember, master: Master): Promise<ClusterView> {
  const [{ name }, { knownFaults }, { cluster }] = [node, scope, master];
  const [lease, kubeNode, pods, members] = await Promise.all([
    cluster.get(LEASES, { namespace: 'kube-node-lease', name }),
    cluster.get(NODES, { name }),
    isMaster(node) ? cluster.list(PODS, { namespace: 'kube-system', fieldSelector: `spec.nodeName=${name}` }) : [],
    isMaster(node) ? unlessFailing(host.etcd.members()) : undefined,
  ]);
  const containers = pods.flatMap(({ status }) => status?.containerStatuses ?? []);
  const needsEtcd = isMaster(node) && !knownFaults.includes(etcdFault({ name, ip }));
  return {
    leaseRenewedAt: (Date.parse(lease?.spec?.renewTime ?? '') || 0) / 1000,
    notReady:
      kubeNode && isReady(kubeNode) ? undefined : ((kubeNode && readyMessageOf(kubeNode)) ?? 'it has not registered'),
    readyContainers: containers
      .filter(({ ready }) => ready)
      .map(({ containerID = '' }) => containerID.replace(/^.*\/\//, '')),
    etcdHealthy: !needsEtcd || members?.some((item) => item.name === name && item.healthy) === true,
    unreached: await whyKubeletIsUnreached(scope, master, name),
  };
}

/** A kubelet that has just been told to ask for a serving certificate gets it here. */
async function whyKubeletIsUnreached(scope: StepScope, master: Master, name: string): Promise<string | undefined> {
  const objection = (await approveForStep(scope, master)).get(name) ?? '';
  const error = isKnown(`kubelet:${name}`, scope.knownFaults) ? undefined : await whyUnreached(master.cluster, name);
  if (error === undefined || faultsAgainst(scope.settings, [kubeletFault(name, error)]).length === 0) return undefined;
  return `The API server cannot reach its kubelet: ${clip(error, 400)}\n${objection}`.trim();
}

/** keepalived would take some seconds to notice that the API server is gone. Restarted, it hands the address on at once. */
export async function yieldVirtualIp(
  { settings }: StepScope,
  member: InspectedMember,
  restartedPods: string[],
): Promise<void> {
  const { host, report } = member;
  const holdsAddress = report.system.addresses.some(({ address }) => address === settings.virtualIP?.address);
  if (!holdsAddress || !losesApi(restartedPods)) return;
  // An only master would lose the address for some seconds, just as kubeadm calls the API through it.
  if (!(await isOnlyMaster(member))) await host.os.services.restart(KEEPALIVED_UNIT);
}

export const losesApi = (restartedPods: string[]): boolean =>
  restartedPods.some((pod) => pod === 'etcd' || pod === 'kube-apiserver');

/** By etcd's word. False if it gives none. */
export async function isOnlyMaster({ host }: InspectedMember): Promise<boolean> {
  return (await unlessFailing(host.etcd.members({ stale: true })))?.length === 1;
}
