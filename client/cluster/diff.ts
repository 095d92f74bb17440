import { survey } from '../../activities/kubeadm/look/survey.js';
import type { Clients } from '../../activities/kubeadm/node-access.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { KubeApiError } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { clusterStateOf } from '../../domain/kubeadm/plan/cluster-state.js';
import { unreachableObstacle } from '../../domain/kubeadm/plan/refusals.js';
import { driftOf } from '../../domain/kubeadm/status/drift.js';
import type { Difference } from '../../domain/node/diff.js';
import { heldNodes } from '../../domain/provisioning/cluster.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { messageOf } from '../../domain/resource/problem.js';
import { hostsWithoutPinning } from '../hosts/own-hosts.js';
import type { Session } from '../resources/session.js';
import { findProvisioning, listResources } from '../resources/status.js';
import { readCluster } from './masters.js';

// A site that is offline takes a whole dial timeout, and nothing else.
const CLUSTERS_AT_ONCE = 128;

export interface NodeDifference extends Pick<Difference, 'subject' | 'setting' | 'wanted' | 'observed'> {
  node: string;
}

export interface ClusterDiff {
  namespace?: string;
  name: string;
  differences: NodeDifference[];
  /** What could not be compared, each with the cause. */
  gaps: string[];
}

export interface DiffTarget {
  name?: string;
  selector?: string;
  allNamespaces?: boolean;
}

/** Finding none is an error, so that a mistyped selector does not pass for a fleet without drift. */
export async function clustersToDiff(session: Session, target: DiffTarget): Promise<Provisioning[]> {
  const { name, selector, allNamespaces } = target;
  const namespace = allNamespaces ? undefined : session.namespace;
  const found = name
    ? [await findProvisioning(session, name)]
    : (await listResources(session, namespace, [PROVISIONINGS], selector)).map(
        ({ resource }) => resource as Provisioning,
      );
  const clusters = found.filter(({ status }) => status?.installer === 'kubeadm');
  if (clusters.length > 0) return clusters;
  throw new Error(
    name
      ? `${name} is not a cluster that the kubeadm installer has started on, so it has no accepted settings.`
      : `No kubeadm cluster${selector ? ` matches ${selector}` : ' was found'} in ${namespace ? `the namespace ${namespace}` : 'any namespace'}.`,
  );
}

/** Compares the nodes with the accepted settings, over this machine's own connections. It only reads. */
export async function diffClusters(api: KubeApi, provisionings: Provisioning[]): Promise<ClusterDiff[]> {
  const ssh = hostsWithoutPinning(api);
  const clients = { api, hosts: overSsh(ssh) };
  return mapConcurrently(CLUSTERS_AT_ONCE, provisionings, (each) => diffCluster(clients, each)).finally(() =>
    ssh.close(),
  );
}

export async function diffCluster(clients: Clients, provisioning: Provisioning): Promise<ClusterDiff> {
  const { namespace, name } = provisioning.metadata;
  try {
    const cluster = await readCluster(clients.api, provisioning);
    const nodes = heldNodes(provisioning).filter(({ state }) => state !== 'Leaving');
    const held = { ...cluster, installer: 'kubeadm' as const, nodes, leaving: [] };
    const { goal, observed } = await survey(clients, provisioning, held, new Map());
    const clusterState = clusterStateOf(goal, observed);
    if (!clusterState.recordHolder) {
      const cause = unreachableObstacle(clusterState.unreachable, observed)?.message ?? 'None holds the cluster.';
      return { namespace, name, differences: [], gaps: [`No master can say what the accepted settings are. ${cause}`] };
    }
    const drift = driftOf(clusterState);
    return {
      namespace,
      name,
      differences: drift.flatMap(({ node, differences }) =>
        differences.map(({ subject, setting, wanted, observed }) => ({ node, subject, setting, wanted, observed })),
      ),
      gaps: drift.flatMap(({ node, gap }) => (gap ? `${node} was not compared in full: ${gap}` : [])),
    };
  } catch (error) {
    if (error instanceof KubeApiError) throw error;
    return { namespace, name, differences: [], gaps: [messageOf(error)] };
  }
}
