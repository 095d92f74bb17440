import { checkNewMachine, inProviderSpec } from '../../domain/machine/check.js';
import { refuse } from '../../domain/machine/launch.js';
import {
  CLUSTER_LABEL,
  isEcsMachine,
  ownStatusOf,
  locationOf,
  MACHINE_FINALIZER,
  MACHINES,
  ownerOf,
  type Machine,
} from '../../domain/machine/machine.js';
import { neverHadInstance } from '../../domain/machine/plan.js';
import { parseProviderId } from '../../domain/machine/provider-id.js';
import { parseProviderSpec } from '../../domain/machine/provider-spec.js';
import {
  all,
  conditionOf,
  fail,
  notCreated,
  setCondition,
  setOwnStatus,
  setState,
  unlessEmpty,
  type MachineEdit,
} from '../../domain/machine/status.js';
import type { MachineTimings } from '../../domain/machine/timings.js';
import { revisionOf, type ResourceRef, type ResourceRevision } from '../../domain/resource/object.js';
import { stalled, SUPERSEDED, Problem, waiting, type Obstacle } from '../../domain/resource/problem.js';
import type { State } from '../../domain/resource/status.js';
import { formatIssue, invalidSpec } from '../../domain/resource/validation.js';
import { addFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import type { MachineContext } from './context.js';
import { editMachine, editStatus } from './edit.js';

export interface MachineSurvey {
  machine: ResourceRevision;
  isDeleting: boolean;
  isDrained: boolean;
  /** Why nothing can be done for this Machine at present. */
  obstacle?: Obstacle;
  timings: MachineTimings;
}

/** Reads a Machine and takes charge of it. Gives nothing if it is gone, or not ours to work on. */
export async function admitMachine(context: MachineContext, ref: ResourceRef): Promise<MachineSurvey | undefined> {
  const stored = await context.api.get(MACHINES, ref);
  if (!stored || !isEcsMachine(stored)) return undefined;
  const target = revisionOf(MACHINES, stored);
  const isDeleting = stored.metadata.deletionTimestamp !== undefined;
  const hasFinalizer = stored.metadata.finalizers?.includes(MACHINE_FINALIZER);
  if (!hasFinalizer && !isDeleting) await addFinalizer(context.api, MACHINES, target, MACHINE_FINALIZER);

  let machine = await editStatus(context, target, noteSpec);
  if (isDeleting && !hasFinalizer) return undefined;
  if (!isDeleting && ownStatusOf(machine).refusal && neverHadInstance(machine))
    machine = await editMachine(context, target, giveUp);
  return {
    machine: target,
    isDeleting,
    isDrained: conditionOf(machine, 'Drained')?.status === 'True',
    obstacle: isDeleting ? undefined : whatStops(machine)?.toObstacle(),
    timings: context.timings,
  };
}

const noteSpec: MachineEdit = (machine, now) => {
  const { warnings } = parseProviderSpec(machine.spec?.providerSpec?.value);
  const checked = neverHadInstance(machine) && ownerOf(machine).clusterId ? checkNewMachine(machine) : undefined;
  return all(
    setOwnStatus({
      credentialsSecret: locationOf(machine).credentialsSecret,
      ignoredFields: unlessEmpty(warnings.slice(0, 30).map(inProviderSpec).map(formatIssue)),
    }),
    checked &&
      'issues' in checked &&
      !ownStatusOf(machine).refusal &&
      refuse('InvalidConfiguration', invalidSpec(checked.issues).message),
  )(machine, now);
};

const giveUp: MachineEdit = (machine, now) => {
  const { refusal } = ownStatusOf(machine);
  const missing = all(
    fail(undefined, "Can't find created instance."),
    setCondition('InstanceExists', 'False', 'InstanceMissing', 'Instance not found on provider'),
  );
  const change =
    refusal && !locationOf(machine).instanceId ? all(fail(refusal.reason, refusal.message), notCreated) : missing;
  return change(machine, now);
};

function whatStops(machine: Machine): Problem | undefined {
  const { phase, errorReason = 'InstanceMissing', errorMessage = 'The Machine has failed.' } = machine.status ?? {};
  if (phase === 'Failed') return stalled(errorReason, `${errorMessage}\nDelete this Machine and make a new one.`);
  if (!ownerOf(machine).clusterId)
    return waiting('InvalidMachine', `Add the label ${CLUSTER_LABEL}, which names the cluster.`);
  if (machine.spec?.providerID && !parseProviderId(machine.spec.providerID)) {
    return waiting('InvalidMachine', 'spec.providerID must read alicloud://<region>.<instance>. Correct or remove it.');
  }
  return undefined;
}

/** Ends a Machine whose instance is confirmed to be missing. */
export async function failMachine(context: MachineContext, target: ResourceRevision): Promise<Obstacle | undefined> {
  return whatStops(await editMachine(context, target, giveUp))?.toObstacle();
}

export async function reportMachineState(
  context: MachineContext,
  ref: ResourceRef | ResourceRevision,
  state: State,
): Promise<void> {
  const machine = 'uid' in ref ? undefined : await context.api.get(MACHINES, ref);
  const revision = 'uid' in ref ? ref : machine && isEcsMachine(machine) && revisionOf(MACHINES, machine);
  if (!revision) return;
  await editStatus(context, revision, setState(state, revision.generation)).catch((error: unknown) => {
    if (!(error instanceof Problem && error.reason === SUPERSEDED)) throw error;
  });
}
