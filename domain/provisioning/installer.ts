import type { Obstacle } from '../resource/problem.js';
import type { Cluster } from './cluster.js';

/** The nodes whose hosts a Provisioning holds now. They are served whatever else is wrong. */
export interface HeldCluster extends Cluster {
  /** A node of the spec has no host yet, so no live node may be removed. */
  awaitsHosts?: boolean;
  /** Why the spec may not be applied. The nodes are then those of the status, and get only upkeep. */
  refusal?: Obstacle;
}

/** What an installer has reached. Each list names HostRecords. */
export interface Outcome {
  /** Nodes that are in the cluster, and work. */
  ready: string[];
  /** Nodes that are in the cluster but do not answer or are not Ready, each with what was seen. */
  down: { record: string; message: string }[];
  /** Leaving nodes that are out of the cluster, so that their hosts can be released. */
  removed: string[];
  /** Those of them on whose hosts nothing of the cluster is left. */
  wiped: string[];
  /** Reported after the addresses are published and the hosts released. */
  obstacle?: Obstacle;
}
