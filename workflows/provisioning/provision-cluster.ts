import { ApplicationFailure, patched } from '@temporalio/workflow';
import type { ResourceRef } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import { LOCAL_STEPS } from '../convergence/object-steps.js';
import { untilSettled } from '../convergence/until-settled.js';
import { handOver, releaseAllHosts } from './hand-over.js';
import { claimHosts, conclude, findHostsAndPlan, finishDeletion, removeObjects, runInstaller } from './steps.js';

/** A run with neither this mark nor a later one ends, and the controller starts a new one. */
const RUNBOOK = 'runbook-2';

/** Turns a Provisioning's hosts into a cluster. Each step runs only if the plan holds it. */
export function provisionCluster(ref: ResourceRef): Promise<State | undefined> {
  if (!patched(LOCAL_STEPS) && !patched(RUNBOOK)) return refuseReplay();

  return untilSettled(ref, async (pass) => {
    const work = await findHostsAndPlan(pass);
    if (!work) return;

    if (work.isDeleting) {
      const outcome = await runInstaller(work, 'remove');
      await removeObjects(work);
      await releaseAllHosts(work, outcome);
      await finishDeletion(work, outcome);
      return;
    }

    await claimHosts(work);
    const outcome = await runInstaller(work, 'converge');
    await handOver(work, outcome);
    await conclude(work, outcome);
  });
}

/** Ending here contradicts the history at its first step, so none of its steps is taken for one of ours. */
function refuseReplay(): Promise<never> {
  return Promise.reject(
    ApplicationFailure.nonRetryable('An earlier release began this run. A new run takes over.', 'HandedOver'),
  );
}
