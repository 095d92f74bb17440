import type { Instance } from '../../domain/machine/instance.js';
import { ownStatusOf, locationOf, MACHINES, ownerOf, type Machine } from '../../domain/machine/machine.js';
import { nameTags, owns, rankInstances, tagsToRestore, UID_TAG } from '../../domain/machine/ownership.js';
import { explainAbsence, neverHadInstance, pauseFor, type Absence } from '../../domain/machine/plan.js';
import {
  all,
  notCreated,
  publishInstance,
  setCondition,
  setOwnStatus,
  setStatus,
  unlessEmpty,
} from '../../domain/machine/status.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { messageOf, superseded, waiting } from '../../domain/resource/problem.js';
import type { Instances } from '../../adapters/ecs/instances.js';
import { asProblem, connect, isLockedOut } from './cloud.js';
import type { MachineContext } from './context.js';
import { editMachine, editStatus, readMachine } from './edit.js';

interface Listing {
  /** The Machine's instance. */
  own?: Instance;
  /** Others that carry its tags. */
  extras: Instance[];
  /** The instance that the Machine names belongs to something else. */
  foreign?: Instance;
}

export type InstanceLookup =
  { outcome: 'Present'; instanceId: string; state: string; needsTags: boolean } | { outcome: Absence };

/** The step that finds the Machine's instance and publishes what ECS says of it. It waits while that is in flux. */
export async function findInstance(context: MachineContext, target: ResourceRevision): Promise<InstanceLookup> {
  const { machine, own, foreign } = await look(context, target);
  const { timings } = context;
  const isDeleting = machine.metadata.deletionTimestamp !== undefined;
  if (foreign && !isDeleting) throw waiting('InstanceNotOwned', notOwned(foreign), timings.slowRetryMs);
  if (!own) return { outcome: explainAbsence(machine, timings, new Date()) };

  const { instanceId, state } = own;
  if (!isSteady(own) && !isDeleting) {
    const reason = state === 'Stopping' ? 'InstanceStopping' : 'InstanceStarting';
    throw waiting(reason, `Instance ${instanceId} is ${state}.`, pauseFor(machine, reason, 0.1, timings, new Date()));
  }
  return {
    outcome: 'Present',
    instanceId,
    state,
    needsTags: Object.keys(tagsToRestore(ownerOf(machine), own)).length > 0,
  };
}

/** Lists the Machine's instances and writes the result, or the failure, into its status. */
export async function look(context: MachineContext, target: ResourceRevision): Promise<Listing & { machine: Machine }> {
  const machine = await readMachine(context, target);
  const leavesNothing = machine.metadata.deletionTimestamp !== undefined && neverHadInstance(machine);
  // A Machine that was turned down never adopted anything, and must not take a namesake's instance with it.
  if (leavesNothing && ownStatusOf(machine).refusal) return { machine, extras: [] };

  let listing: Listing;
  try {
    listing = await list(context, machine, (await connect(context, machine)).instances);
  } catch (error) {
    if (leavesNothing && isLockedOut(error)) return { machine, extras: [] };
    const problem = asProblem(context, machine, error);
    await editStatus(
      context,
      target,
      setCondition('InstanceExists', 'Unknown', 'ErrorCheckingProvider', messageOf(problem)),
    );
    throw problem;
  }

  const { own, extras, foreign } = listing;
  const findings = all(
    setOwnStatus({ extraInstances: unlessEmpty(extras.map(({ instanceId }) => instanceId)) }),
    own && publishInstance(own),
    !locationOf(machine).instanceId && !own && notCreated,
    // Its Node is someone else's too, and must not be drained.
    foreign && setStatus({ nodeRef: undefined, addresses: undefined }),
    foreign && setCondition('InstanceExists', 'False', 'InstanceNotOwned', notOwned(foreign)),
  );
  const after = await editMachine(context, target, findings);
  // An attempt that overlapped this one has recorded an instance which this listing knows nothing of.
  if (locationOf(after).instanceId !== (own?.instanceId ?? locationOf(machine).instanceId)) throw superseded();
  return { ...listing, machine: after };
}

async function list(context: MachineContext, machine: Machine, instances: Instances): Promise<Listing> {
  const owner = ownerOf(machine);
  const { instanceId } = locationOf(machine);
  const named = instanceId
    ? (await instances.byIds([instanceId])).find((found) => found.instanceId === instanceId)
    : undefined;
  const isProven = ownStatusOf(machine).instance !== undefined;
  const isBootPoll = named && isProven && !isSteady(named) && !machine.metadata.deletionTimestamp;
  if (isBootPoll && named.tags[UID_TAG] === owner.uid) return { own: named, extras: [] };

  const tagged = await instances.byTags({ [UID_TAG]: owner.uid });
  if (owner.clusterId) tagged.push(...(await instances.byTags(nameTags(owner))));
  const matches = [...new Map(tagged.map((found) => [found.instanceId, found])).values()].filter(
    (found) => found.instanceId !== instanceId && owns(owner, found, 'found'),
  );
  // The search may show the instance that the look-up by ID has just missed.
  const recorded = named ?? tagged.find((found) => found.instanceId === instanceId);
  const isFree = await claimCheck(context, machine, recorded && !isProven ? [recorded, ...matches] : matches);
  const others = rankInstances(matches.filter(isFree));
  if (recorded) {
    const isOurs = owns(owner, recorded, isProven ? 'proven' : 'named') && (isProven || isFree(recorded));
    return isOurs ? { own: recorded, extras: others } : { foreign: recorded, extras: others };
  }
  if (!instanceId && others[0]) return { own: others[0], extras: others.slice(1) };
  await instances.assertListable();
  return { extras: others };
}

/** An instance from before our UID tag is told from a namesake's only by which Machine names it. */
async function claimCheck(
  { api }: MachineContext,
  machine: Machine,
  candidates: Instance[],
): Promise<(instance: Instance) => boolean> {
  if (candidates.every(({ tags }) => tags[UID_TAG])) return () => true;
  const rivals = (await api.list(MACHINES)).filter(({ metadata }) => metadata.uid !== machine.metadata.uid);
  const namedHere = locationOf(machine).instanceId;
  // Our provider ID counts for more than another Machine's tags, unless that Machine has already adopted the instance.
  return ({ instanceId, tags }) =>
    Boolean(tags[UID_TAG]) ||
    !rivals.some(
      (rival) =>
        (instanceId === namedHere ? ownStatusOf(rival).instance : locationOf(rival))?.instanceId === instanceId,
    );
}

const isSteady = ({ state }: Instance): boolean => state === 'Running' || state === 'Stopped';

function notOwned({ instanceId, tags }: Instance): string {
  return tags[UID_TAG]
    ? `Instance ${instanceId} belongs to the Machine with UID ${tags[UID_TAG]}. If that is gone, remove the instance's tag ${UID_TAG}.`
    : `Instance ${instanceId} lacks this cluster's tag, or another Machine has it. Correct spec.providerID, or tag the instance.`;
}

export async function restoreInstanceTags(context: MachineContext, target: ResourceRevision): Promise<void> {
  const { machine, own } = await look(context, target);
  const tags = own ? tagsToRestore(ownerOf(machine), own) : {};
  if (!own || Object.keys(tags).length === 0) return;
  try {
    await (await connect(context, machine)).instances.tag(own.instanceId, tags);
  } catch (error) {
    throw asProblem(context, machine, error);
  }
}
