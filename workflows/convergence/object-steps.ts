import type { Cluster } from '../../domain/provisioning/cluster.js';
import { quickStepsOf, stepsOf, type Steps } from './steps.js';

const MOST_NODES = 20;

/** For steps that only write a cluster's own objects. A large cluster's take long enough to need heartbeats. */
export function objectStepsOf<A>({ nodes }: Cluster): Steps<A> {
  return nodes.length <= MOST_NODES ? quickStepsOf<A>() : stepsOf<A>();
}
