import { patched } from '@temporalio/workflow';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import { quickStepsOf, stepsOf, type Steps } from './steps.js';

/** The mark of a run that has local steps. */
export const LOCAL_STEPS = 'runbook-3';
const MOST_NODES = 20;

/** For steps that only write a cluster's own objects. A large cluster's take long enough to need heartbeats. */
export function objectStepsOf<A>({ nodes }: Cluster): Steps<A> {
  return nodes.length <= MOST_NODES && patched(LOCAL_STEPS) ? quickStepsOf<A>() : stepsOf<A>();
}
