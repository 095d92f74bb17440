import { defineSearchAttributeKey } from '@temporalio/common';
import { workflowInfo } from '@temporalio/workflow';
import type { FleetActivities } from '../../activities/fleet/activities.js';
import { API_STEP, stepsOf } from '../convergence/steps.js';

const SCHEDULED_AT = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');

const { lookAtDueClusters } = stepsOf<FleetActivities>({ ...API_STEP, retry: { maximumAttempts: 2 } });

/** One tick of the health Schedule. The activity picks the clusters, so that no list of them enters the history. */
export function lookAtHealth(tickMs: number): Promise<number> {
  const at = workflowInfo().typedSearchAttributes.get(SCHEDULED_AT)?.getTime() ?? Date.now();
  return lookAtDueClusters('Look at the clusters whose turn it is', { at, tickMs });
}
