import { stateOf, statusMessage } from '../resource/status.js';
import type { ProvisioningPlan } from './plan-types.js';
import type { Provisioning } from './schema.js';

/** Nothing is left for a workflow to do. */
export function isSettled({ register, findings, steps, obstacle }: ProvisioningPlan): boolean {
  return !register && !findings && !obstacle && steps.every((step) => step.action === 'runInstaller' && step.isSettled);
}

export function waitsForHosts(provisioning: Provisioning): boolean {
  return ['HostTaken', 'NoFreeHost'].includes(stateOf(provisioning)?.reason ?? '');
}

/** A pass would write nothing, and end at the obstacle that the status names already. */
export function repeatsItself(
  { register, findings, steps, obstacle }: ProvisioningPlan,
  provisioning: Provisioning,
): boolean {
  // The held nodes are served on edits and timers. News of other hosts changes nothing for them.
  if (register || findings || !obstacle || steps.some(({ action }) => action === 'undoClaims')) return false;
  const state = stateOf(provisioning);
  return state?.reason === obstacle.reason && state.message === statusMessage(obstacle.message);
}
