import { stateOf, statusMessage } from '../resource/status.js';
import type { ProvisioningPlan } from './plan-types.js';
import type { Provisioning } from './schema.js';

/** Nothing is left for a workflow to do. The kubeadm installer keeps its own account. */
export function isSettled({ register, findings, steps, obstacle }: ProvisioningPlan): boolean {
  return !register && !findings && !obstacle && steps.every(({ action }) => action === 'runKubeadm');
}

export function waitsForHosts(provisioning: Provisioning): boolean {
  return ['HostTaken', 'NoFreeHost'].includes(stateOf(provisioning)?.reason ?? '');
}

/** A pass would write nothing, and end at the obstacle that the status names already. */
export function repeatsItself(
  { register, findings, steps, obstacle }: ProvisioningPlan,
  provisioning: Provisioning,
): boolean {
  if (register || findings || steps.length || !obstacle) return false;
  const state = stateOf(provisioning);
  return state?.reason === obstacle.reason && state.message === statusMessage(obstacle.message);
}
