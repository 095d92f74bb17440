import { rawSpecOf } from '../../domain/provisioning/raw-spec.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import type { ResourceRef } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';
import { statusMessage } from '../../domain/resource/status.js';
import { recordEvent } from '../status/events.js';
import type { KubeadmContext } from './activities.js';
import { backUpMasters } from './backups.js';
import { runningClusterOf } from './running-cluster.js';

/** One run of a cluster's Schedule. Its outcome goes into the status, and never into the conditions. */
export async function takeScheduledBackup(context: KubeadmContext, ref: ResourceRef, at: string): Promise<void> {
  const { api, status, schedules, backupDir } = context;
  const provisioning = await api.get(PROVISIONINGS, ref);
  if (!provisioning) return schedules.set(ref, undefined);
  if (provisioning.metadata.deletionTimestamp || rawSpecOf(provisioning).suspend) return;

  const note = (outcome: object): Promise<unknown> =>
    status.update(PROVISIONINGS, ref, (stored) => ({ ...stored, kubeadm: { ...stored.kubeadm, ...outcome } }));
  try {
    const cluster = runningClusterOf(provisioning);
    const { backup } = cluster.settings;
    if (!backup) return await schedules.set(ref, undefined);
    const order = { series: 'scheduled', at, keep: backup.keep } as const;
    const name = await backUpMasters(context, cluster, cluster.masters, order, backupDir);
    await note({ lastBackup: { at, name }, backupError: undefined });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const message = statusMessage(error.message);
    if (provisioning.status?.kubeadm?.backupError !== message) {
      await recordEvent(api, PROVISIONINGS, provisioning.metadata, {
        type: 'Warning',
        reason: 'BackupFailed',
        message,
      });
    }
    await note({ backupError: message });
    throw error;
  }
}
