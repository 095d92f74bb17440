import type { Cluster, ClusterNode } from '../provisioning/cluster.js';
import type { Goal } from './facts.js';
import type { Marks } from './marks.js';
import type { Settings } from './settings.js';

/** Enough to reach a cluster's hosts and to know them for its own. */
export interface ClusterIdentity extends Pick<Cluster, 'revision' | 'name' | 'ssh'> {
  /** The hash of the cluster's CA, once it has one. */
  identity?: string;
}

/**
 * What the steps of one plan work from, so that an edit cannot reach a node half-way. It goes into workflow history,
 * and holds no secret.
 */
export interface StepContext extends ClusterIdentity {
  settings: Settings;
  digests: Goal['digests'];
  /** Where users find the API, as host:port. */
  server: string;
  /** What the stable name stands for in each /etc/hosts. Not set with the user's own endpoint. */
  apiAddress?: string;
  /** The master through which the steps reach the cluster. */
  via?: ClusterNode;
}

export interface MarkedNode extends ClusterNode {
  marks: Marks;
}

export function isMaster({ roles }: Pick<ClusterNode, 'roles'>): boolean {
  return roles.includes('master');
}
