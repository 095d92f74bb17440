import type { MachineActivities } from '../../activities/machine/activities.js';
import type { Recheck } from '../../activities/machine/recheck.js';
import { stepsOf } from '../convergence/steps.js';

const { wakeChangedMachines } = stepsOf<MachineActivities>();

/** ECS has no watch, so a Schedule starts this to notice instances that were stopped, changed or released. */
export function recheckMachines(): Promise<Recheck> {
  return wakeChangedMachines('Compare every converged Machine with ECS');
}
