import type { SoftwareActivities } from '../../activities/software/activities.js';
import type { ResourceRef } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import { HOST_STEP, quickStepsOf, stepsOf } from '../convergence/steps.js';
import { LONGEST_WAIT_MS, untilSettled } from '../convergence/until-settled.js';
import { ActiveHosts } from './active-hosts.js';

const { planSoftwareRound } = quickStepsOf<SoftwareActivities>();
const { installPackages } = stepsOf<SoftwareActivities>(HOST_STEP);

/** Gives every host of a cluster the packages of its roles. No host waits for another, except for its turn. */
export async function installSoftware(ref: ResourceRef): Promise<State | undefined> {
  const active = new ActiveHosts();

  return untilSettled(ref, async (pass) => {
    const busy = active.nodes;
    const round = await planSoftwareRound(
      "Compare the package lists with each host's result",
      ref,
      pass.observed,
      busy,
    );
    if (!round) return;
    const { revision, state, steps, nextAttemptInMs } = round;
    pass.workOn(revision);
    pass.show(state);

    if (steps.length > 0 || busy.length > 0) {
      await active.advance(pass, round, (step) => installPackages(step.summary, revision, step));
    } else if (nextAttemptInMs !== undefined) {
      await pass.waitForChange(`Back off after ${state.reason}`, nextAttemptInMs);
    } else if (state.phase === 'Reconciling') {
      await pass.waitForChange(state.message, LONGEST_WAIT_MS);
    } else {
      return pass.report(state);
    }
    pass.notice();
  });
}
