import { BPA_GROUP } from './api-group.js';
import { fitName, shortHash } from './names.js';
import { keyOf, type ResourceRef } from './object.js';

/** The Lease that picks the leader. It also tells the command line the workers' namespace and settings. */
export const LEADER_LEASE = 'metalflow';
export const ISOLATION_ANNOTATION = `${BPA_GROUP}/isolate-namespaces`;

// Temporal's SQL stores take IDs of 255 characters. The rest is room for the IDs of child workflows.
const RESOURCE_PART_LIMIT = 160;

/** Tells apart management clusters that share one Temporal namespace. */
export function installationId(kubeSystemUid: string): string {
  return shortHash(kubeSystemUid, 6);
}

export function taskQueueOf(installation: string): string {
  return `metalflow-${installation}`;
}

export function workflowIdOf(installation: string, { kind, namespace, name }: ResourceRef): string {
  return `${fitName(`${kind.toLowerCase()}/${keyOf({ namespace, name })}`, RESOURCE_PART_LIMIT)}@${installation}`;
}
