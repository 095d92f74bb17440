import { ApplicationFailure, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { RELEASE_MEMO, stepQueueOf } from '../../domain/resource/messages.js';

/** The worker defines this ahead of the bundle's code. */
declare const METALFLOW_RELEASE: string;

/** Only the workers of this release poll it, so a step never runs with another release's meaning. */
export function stepQueue(): string {
  return stepQueueOf(workflowInfo().taskQueue, METALFLOW_RELEASE);
}

/** Ends a run that another release began, before any of its history is replayed. The leader starts a new one. */
export function ofThisRelease<Args extends unknown[], Result>(
  workflow: (...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const { unsafe, currentBuildId } = workflowInfo();
    // In a replay, the build ID is that of the worker that recorded the run's first task.
    if (unsafe.isReplaying && currentBuildId !== METALFLOW_RELEASE)
      throw ApplicationFailure.nonRetryable('Another release began this run. A new run takes over.', 'HandedOver');
    upsertMemo({ [RELEASE_MEMO]: METALFLOW_RELEASE });
    return workflow(...args);
  };
}
