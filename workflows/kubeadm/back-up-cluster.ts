import type { ResourceRef } from '../../domain/resource/object.js';
import { steps } from './activities.js';

/** Started by a cluster's Schedule. The snapshot goes from the master to its files, and never through here. */
export async function backUpCluster(ref: ResourceRef): Promise<void> {
  await steps.takeScheduledBackup('Take an etcd snapshot on each master', ref, new Date().toISOString());
}
