import { settingsOf, type Settings } from '../../domain/kubeadm/settings.js';
import { isMaster, type ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import { isClaimed, type ClusterNode } from '../../domain/provisioning/cluster.js';
import { parseProvisioning } from '../../domain/provisioning/parse.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { keyOf, revisionOf } from '../../domain/resource/object.js';
import { stalled } from '../../domain/resource/problem.js';

export interface RunningCluster extends ClusterIdentity {
  settings: Settings;
  /** The spec's masters that may be dialled, joined or not. */
  masters: ClusterNode[];
}

/** A cluster as its status has it, for work that runs beside its workflow. */
export function runningClusterOf(provisioning: Provisioning): RunningCluster {
  const { cluster: name, spec } = parseProvisioning(provisioning);
  if (!spec.kubeadm) {
    throw stalled(
      'NotKubeadm',
      `${keyOf(provisioning.metadata)} has no spec.kubeadm. This works only for clusters that have.`,
    );
  }
  const { nodes = [], kubeadm } = provisioning.status ?? {};
  return {
    revision: revisionOf(PROVISIONINGS, provisioning),
    name,
    ssh: spec.ssh,
    identity: kubeadm?.identity,
    settings: settingsOf(spec.kubeadm, spec.PodSubnet),
    masters: nodes
      .filter(isClaimed)
      .filter((node) => isMaster(node) && !['Leaving', 'Unavailable'].includes(node.state)),
  };
}
