import { clusterNameOf, inventorySecretName } from '../provisioning/cluster.js';
import { objectInterest } from '../provisioning/interests.js';
import type { Provisioning } from '../provisioning/schema.js';
import { kudJobName } from './job.js';

/** The objects whose changes can change KUD's part of a plan. */
export function kudInterestsOf(provisioning: Provisioning): string[] {
  const { namespace } = provisioning.metadata;
  const cluster = provisioning.status?.cluster ?? clusterNameOf(provisioning);
  return [
    objectInterest('Secret', { namespace, name: inventorySecretName(cluster) }),
    objectInterest('Job', { namespace, name: kudJobName(cluster) }),
    objectInterest('Job', { namespace: 'default', name: kudJobName(cluster) }),
  ];
}
