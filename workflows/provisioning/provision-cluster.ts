import type { ResourceRef } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import { untilSettled } from '../convergence/until-settled.js';
import { installKubernetes, stopKubernetes } from '../kud/runbook.js';
import {
  claimHosts,
  conclude,
  findHostsAndPlan,
  finishDeletion,
  publishAddresses,
  releaseHosts,
  removeObjects,
} from './steps.js';

/** Turns a Provisioning's hosts into a cluster. Each step runs only if the plan holds it. */
export function provisionCluster(ref: ResourceRef): Promise<State | undefined> {
  return untilSettled(ref, async (pass) => {
    const work = await findHostsAndPlan(pass);
    if (!work) return;

    if (work.isDeleting) {
      const { wiped } = await stopKubernetes(work);
      await removeObjects(work);
      await releaseHosts(work, wiped);
      await finishDeletion(work);
      return;
    }

    await claimHosts(work);
    const { wiped } = await installKubernetes(work);
    await publishAddresses(work);
    await releaseHosts(work, wiped);
    await conclude(work);
  });
}
