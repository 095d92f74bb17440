import { readStoredKubeconfig } from '../../activities/kubeadm/inputs.js';
import type { HostAccess } from '../../activities/kubeadm/node-access.js';
import { runningClusterOf, type RunningCluster } from '../../activities/kubeadm/running-cluster.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import { keyOf } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';

/** With no identity if the Provisioning has no cluster yet, as after the loss of the management cluster. */
export async function readClusterOrBlank(api: KubeApi, provisioning: Provisioning): Promise<RunningCluster> {
  const cluster = runningClusterOf(provisioning);
  const identity =
    cluster.identity ?? (await readStoredKubeconfig(api, cluster.revision.namespace, cluster.name)).identity;
  return { ...cluster, identity };
}

export async function readCluster(api: KubeApi, provisioning: Provisioning): Promise<RunningCluster> {
  const { metadata: name } = provisioning;
  const cluster = await readClusterOrBlank(api, provisioning);
  if (cluster.identity) return cluster;
  throw new Error(`${keyOf(name)} has no cluster yet. \`metalflow status ${name.name}\` says how far it is.`);
}

/** Tries one master after another, and gives the name of the first on which `work` succeeds. */
export async function onSomeMaster(
  api: KubeApi,
  cluster: RunningCluster,
  work: (access: HostAccess, node: ClusterNode) => Promise<void>,
): Promise<string> {
  const ssh = new SshHosts(api);
  const failures: string[] = [];
  try {
    for (const node of cluster.masters) {
      try {
        await work({ ...cluster, hosts: overSsh(ssh) }, node);
        return node.name;
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        failures.push(error.message);
      }
    }
  } finally {
    ssh.close();
  }
  throw new Error(failures.join('\n') || `The cluster ${cluster.name} has no master that can be dialled.`);
}
