import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import type { ClusterIdentity } from '../../domain/kubeadm/steps/context.js';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import { HOST_NOT_RESET, leftoverNotices, type Leftover } from '../../domain/provisioning/leftovers.js';
import { rawSpecOf } from '../../domain/provisioning/raw-spec.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { recordEvent } from '../status/events.js';
import type { BackupSchedules } from './backup/schedules.js';
import { readStoredKubeconfig } from './inputs.js';

export interface DeletionActivities {
  /** Stops the backups of a deleted Provisioning. Gives the cluster only if it is to be wiped. */
  beginDeletion: (cluster: Cluster) => Promise<ClusterIdentity | undefined>;
  reportLeftovers: (revision: ResourceRevision, leftovers: Leftover[]) => Promise<void>;
  deleteKubeconfig: (cluster: ClusterIdentity) => Promise<void>;
}

export function createDeletionActivities(api: KubeApi, schedules: BackupSchedules): DeletionActivities {
  return {
    async beginDeletion({ revision, name, ssh }) {
      const { spec, status } = await readRevision(api, PROVISIONINGS, revision);
      await schedules.set(revision, undefined);
      if (rawSpecOf({ spec }).deletionPolicy !== 'Reset') return undefined;
      const identity =
        status?.kubeadm?.identity ?? (await readStoredKubeconfig(api, revision.namespace, name)).identity;
      return { revision, name, ssh, identity };
    },

    async reportLeftovers(revision, leftovers) {
      for (const message of leftoverNotices(leftovers))
        await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: HOST_NOT_RESET, message });
    },

    async deleteKubeconfig({ revision, name }) {
      // A Provisioning that never reached its cluster leaves the only proof of that cluster's identity alone.
      const known = (await api.get(PROVISIONINGS, revision))?.status?.kubeadm?.identity;
      const { secret, identity } = await readStoredKubeconfig(api, revision.namespace, name);
      if (secret && known && identity === known)
        await api.delete(SECRETS, secret.metadata, { uid: secret.metadata.uid });
    },
  };
}
