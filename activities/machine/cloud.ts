import { parseCredentials } from '../../domain/machine/credentials.js';
import type { FaultClass } from '../../domain/machine/ecs-faults.js';
import { locationOf, type Machine } from '../../domain/machine/machine.js';
import { pauseFor } from '../../domain/machine/plan.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { Problem, stalled, waiting } from '../../domain/resource/problem.js';
import { EcsError } from '../../adapters/ecs/ecs-error.js';
import { Instances } from '../../adapters/ecs/instances.js';
import { signedCalls, type Call } from '../../adapters/ecs/transport.js';
import type { MachineContext } from './context.js';

/** The Machine's region, through the key in its Secret. The Secret is read afresh each time, so keys can rotate. */
export async function connect(
  { api, ecs }: MachineContext,
  machine: Machine,
): Promise<{ call: Call; instances: Instances }> {
  const { regionId, credentialsSecret: name } = locationOf(machine);
  if (!regionId || !name) {
    throw stalled(
      'InvalidMachine',
      `Set a valid ${regionId ? 'credentialsSecret.name' : 'regionId'} in spec.providerSpec.value.`,
    );
  }
  const { namespace } = machine.metadata;
  const secret = await api.get(SECRETS, { namespace, name });
  if (!secret)
    throw waiting('CredentialsMissing', `The credentials Secret ${namespace}/${name} does not exist. Create it.`);
  const parsed = parseCredentials(secret.data ?? {});
  if ('problem' in parsed)
    throw waiting('CredentialsInvalid', `The credentials Secret ${namespace}/${name} ${parsed.problem}.`);
  const call = signedCalls(parsed.key, regionId, ecs);
  return { call, instances: new Instances(call, regionId) };
}

const ADVICE: Partial<Record<FaultClass, [reason: string, advice: string]>> = {
  Throttled: ['EcsThrottled', 'It will be asked again.'],
  OutcomeUnknown: ['EcsUnavailable', 'It will be asked again.'],
  Busy: ['EcsUnavailable', 'It will be asked again.'],
  WrongState: ['EcsUnavailable', 'It will be asked again.'],
  Access: [
    'EcsDenied',
    "Check the access key, its RAM policy, the account's balance and the Metalflow worker's clock.",
  ],
  Shortage: ['EcsShortage', 'Raise the quota, or choose another instance type or zone.'],
  DeleteBlocked: ['DeletionBlocked', 'Lift the protection, lock or dependency in ECS.'],
};

/** Turns an error from ECS into a wait on a workflow timer. Any other error stays as it is. */
export function asProblem({ timings }: MachineContext, machine: Machine, error: unknown): unknown {
  if (!(error instanceof EcsError)) return error;
  const [reason, advice] = ADVICE[error.fault] ?? ['EcsRefused', "Look up the code in Alibaba Cloud's error center."];
  const passes = reason === 'EcsThrottled' || reason === 'EcsUnavailable';
  const pause = passes ? pauseFor(machine, reason, 1, timings, new Date()) : timings.slowRetryMs;
  const recheckMs = Math.round(Math.max(pause, Math.min(error.retryAfterMs ?? 0, 600_000)) * (1 + Math.random() / 2));
  return waiting(reason, `${error.message}. ${advice}`, recheckMs);
}

/** True if the error says that we have no way in to ECS, and waiting will not give us one. */
export function isLockedOut(error: unknown): boolean {
  if (error instanceof EcsError) return error.fault === 'Access' || error.fault === 'BadSpec';
  return (
    error instanceof Problem && ['InvalidMachine', 'CredentialsMissing', 'CredentialsInvalid'].includes(error.reason)
  );
}
