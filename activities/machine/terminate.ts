import type { Instance } from '../../domain/machine/instance.js';
import { ownStatusOf, MACHINE_FINALIZER, MACHINES, type Machine } from '../../domain/machine/machine.js';
import { explainAbsence, pauseFor, terminationStep, type Absence } from '../../domain/machine/plan.js';
import { hooksOf, setOwnStatus, type MachineEdit } from '../../domain/machine/status.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { waiting } from '../../domain/resource/problem.js';
import { listSome } from '../../domain/resource/text.js';
import { EcsError } from '../../adapters/ecs/ecs-error.js';
import type { Instances } from '../../adapters/ecs/instances.js';
import { removeFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import { recordEvent } from '../status/events.js';
import { asProblem, connect } from './cloud.js';
import type { MachineContext } from './context.js';
import { editStatus, readMachine } from './edit.js';
import { look } from './look.js';
import { awaitMachineRelease } from './node.js';

const startDeadline: MachineEdit = (machine, now) =>
  setOwnStatus({ stoppingSince: ownStatusOf(machine).stoppingSince ?? now.toISOString() })(machine, now);

/** Takes each of the Machine's instances one step towards its end. It waits, by throwing, while any is listed. */
export async function terminateInstances(
  context: MachineContext,
  target: ResourceRevision,
): Promise<{ outcome: Absence }> {
  const { timings } = context;
  const { machine, own, extras, foreign } = await look(context, target);
  const hooks = hooksOf(machine, 'preTerminate');
  if (hooks) throw waiting('PreTerminateHook', hooks);
  const listed = own ? [own, ...extras] : extras;
  if (listed.length === 0) return { outcome: foreign ? 'NotCreated' : explainAbsence(machine, timings, new Date()) };

  // A Provisioning may have claimed the Machine just as its deletion began.
  await awaitMachineRelease(context, target);
  const { instances } = await connect(context, machine);
  const results = await Promise.allSettled(
    listed.map((instance) => advance(context, target, machine, instances, instance)),
  );
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) throw asProblem(context, machine, failure.reason);

  const states = listSome(listed.map(({ instanceId, state }) => `${instanceId} (${state})`));
  throw waiting(
    'InstanceStopping',
    `Waiting for ECS to stop and release ${states}.`,
    pauseFor(machine, 'InstanceStopping', 0.1, timings, new Date()),
  );
}

async function advance(
  context: MachineContext,
  target: ResourceRevision,
  machine: Machine,
  instances: Instances,
  instance: Instance,
): Promise<void> {
  const { instanceId } = instance;
  if (instance.isProtected)
    throw new EcsError(`Instance ${instanceId} has deletion protection`, 'DeletionProtection', 'DeleteBlocked');
  const step = terminationStep(machine, instance, context.timings, new Date());
  try {
    // The deadline runs from an accepted stop, so that no outage costs a guest its clean shutdown.
    if (step === 'stop') await instances.stop(instanceId);
    await editStatus(context, target, startDeadline);
    if (step === 'delete' || step === 'force') await instances.delete(instanceId, { force: step === 'force' });
  } catch (error) {
    // The next look shows what the instance has become meanwhile.
    if (!(error instanceof EcsError && (error.fault === 'WrongState' || error.fault === 'NotFound'))) throw error;
  }
}

export async function releaseMachine(context: MachineContext, target: ResourceRevision): Promise<void> {
  await readMachine(context, target);
  await recordEvent(context.api, MACHINES, target, {
    type: 'Normal',
    reason: 'Deleted',
    message: 'The Machine has no instance left.',
  });
  await removeFinalizer(context.api, MACHINES, target, MACHINE_FINALIZER);
}
