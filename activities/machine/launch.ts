import { checkNewMachine } from '../../domain/machine/check.js';
import { afterFailedSend, refuse, replaceLaunch, setLaunch, type CreateAttempt } from '../../domain/machine/launch.js';
import { ownStatusOf, ownerOf, type Launch, type Machine } from '../../domain/machine/machine.js';
import { mayCreate, needsRequest } from '../../domain/machine/plan.js';
import { runRequest, userDataProblem } from '../../domain/machine/run-request.js';
import { recordInstance, setCreation, setOwnStatus, type MachineEdit } from '../../domain/machine/status.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { digestOf } from '../../domain/resource/names.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { messageOf, superseded, waiting } from '../../domain/resource/problem.js';
import { EcsError } from '../../adapters/ecs/ecs-error.js';
import { resolvePlacement } from '../../adapters/ecs/placement.js';
import { asProblem, connect } from './cloud.js';
import type { MachineContext } from './context.js';
import { editMachine, editStatus, readMachine } from './edit.js';

/** Resolves the spec into a create request, and stores that in the status before anything is sent. */
export async function prepareLaunch(context: MachineContext, target: ResourceRevision): Promise<void> {
  const machine = await readMachine(context, target);
  if (!needsRequest(machine)) return;
  const checked = checkNewMachine(machine);
  if ('issues' in checked || !mayCreate(machine)) throw superseded();
  const { generation = 0 } = machine.metadata;
  const whileUnsent =
    (change: MachineEdit): MachineEdit =>
    (current, now) =>
      needsRequest(current) && current.metadata.generation === generation ? change(current, now) : current;

  try {
    const userDataSecret = checked.spec.userDataSecret?.name;
    await readUserData(context, machine, userDataSecret);
    const { call } = await connect(context, withoutLaunch(machine));
    const request = runRequest(ownerOf(machine), checked.spec, await resolvePlacement(call, checked.spec));
    await editStatus(context, target, whileUnsent(replaceLaunch({ request, generation, userDataSecret })));
  } catch (error) {
    if (error instanceof EcsError && error.fault === 'BadSpec') {
      await editStatus(context, target, whileUnsent(refuse('InvalidConfiguration', error.message)));
      throw superseded();
    }
    const problem = asProblem(context, machine, error);
    await editStatus(context, target, whileUnsent(setCreation(messageOf(problem))));
    throw problem;
  }
}

const withoutLaunch = (machine: Machine): Machine => setOwnStatus({ launch: undefined })(machine, new Date());

/** Sends the stored request once, and records the instance's ID at once. */
export async function launchInstance(context: MachineContext, target: ResourceRevision): Promise<string> {
  const machine = await readMachine(context, target);
  const { launch, state } = ownStatusOf(machine);
  if (!launch || needsRequest(machine)) throw superseded();
  const restMs = Date.parse(launch.retryAt ?? '') - Date.now();
  if (restMs > 0) throw waiting('EcsShortage', state?.message ?? 'ECS is out of stock or quota.', restMs);
  const userData = await readUserData(context, machine, launch.userDataSecret);
  const { instances } = await connect(context, machine);

  const send = await announceSend(context, target, launch);
  let instanceId: string;
  try {
    instanceId = await instances.run(launch.request, userData);
  } catch (error) {
    if (!(error instanceof EcsError)) throw error;
    const after = await editStatus(context, target, afterFailedSend(send, error.fault, error.message, context.timings));
    // A conflict that leaves the Machine free to create has given it a new token, to be sent at once.
    throw mayCreate(after) && error.fault !== 'TokenConflict' ? asProblem(context, machine, error) : superseded();
  }
  await editMachine(context, target, recordInstance({ regionId: launch.request.RegionId ?? '', instanceId }));
  return instanceId;
}

/** Notes that the create is being sent, so that a later deletion waits for the instance. An earlier one stops the create. */
async function announceSend(context: MachineContext, target: ResourceRevision, launch: Launch): Promise<CreateAttempt> {
  const send: CreateAttempt = { at: new Date().toISOString() };
  await editStatus(context, target, (machine, now) => {
    const stored = ownStatusOf(machine).launch;
    if (!mayCreate(machine) || digestOf(stored?.request) !== digestOf(launch.request)) throw superseded();
    send.earlier = stored?.sentAt;
    return setLaunch({ sentAt: send.at })(machine, now);
  });
  return send;
}

/** The Secret's own base64, which is what ECS takes. */
async function readUserData(
  { api }: MachineContext,
  machine: Machine,
  name: string | undefined,
): Promise<string | undefined> {
  if (!name) return undefined;
  const { namespace } = machine.metadata;
  const secret = await api.get(SECRETS, { namespace, name });
  const subject = `The user data Secret ${namespace}/${name}`;
  if (!secret) throw waiting('UserDataMissing', `${subject} does not exist. Create it.`);
  const userData = secret.data?.userData;
  if (typeof userData !== 'string') throw waiting('UserDataMissing', `${subject} has no key userData. Add it.`);
  const problem = userDataProblem(userData);
  if (problem) throw waiting('UserDataTooLarge', `${subject} ${problem}. Shorten it.`);
  return userData;
}
