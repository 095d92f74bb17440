import { digestOf } from '../resource/names.js';
import { listSome } from '../resource/text.js';
import { ownStatusOf, providerStatusOf, type Machine } from './machine.js';
import { conditionOf } from './status.js';

interface MachineEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

export const DRAIN_SKIPPED = 'Node drain skipped';

/** Waits that are part of every Machine's life, and the Event that each is worth, if any. */
const ORDINARY_WAITS = new Map([
  ['InstanceStarting', undefined],
  ['InstanceNotListed', undefined],
  ['InstanceStopping', undefined],
  ['PreTerminateHook', undefined],
  ['PreDrainHook', 'DrainBlocked'],
  ['StillInCluster', 'DrainBlocked'],
  ['Draining', 'DrainRequeued'],
]);

const LISTS = [
  ['ignoredFields', 'IgnoredFields', 'These fields have no effect'],
  ['extraInstances', 'ExtraInstances', "These instances also carry the Machine's tags, and will be deleted with it"],
  ['unreadableAddresses', 'UnreadableAddress', 'ECS gave these as addresses, and they are left out'],
] as const;

const normal = (reason: string, message: string): MachineEvent => ({ type: 'Normal', reason, message });
const warning = (reason: string, message: string): MachineEvent => ({ type: 'Warning', reason, message });

/** The Events for one write of a Machine's status. A write that changes nothing of note has none. */
export function eventsFor(before: Machine, after: Machine): MachineEvent[] {
  return [instanceEvents, drainEvents, listEvents, stateEvents].flatMap((eventsOf) => eventsOf(before, after));
}

function differ(before: Machine, after: Machine, part: (machine: Machine) => unknown): boolean {
  return digestOf(part(before)) !== digestOf(part(after));
}

function instanceEvents(before: Machine, after: Machine): MachineEvent[] {
  const { instance, launch } = ownStatusOf(after);
  const { instanceId, instanceState } = providerStatusOf(after);
  if (!instance) return [];
  if (!ownStatusOf(before).instance) {
    const [reason, verb] = launch?.sentAt ? ['Create', 'Created'] : ['Update', 'Adopted'];
    return [normal(reason, `${verb} instance ${instanceId}.`)];
  }
  return differ(before, after, (machine) => [providerStatusOf(machine).instanceState, machine.status?.addresses])
    ? [normal('Update', `Instance ${instanceId} is ${instanceState ?? 'Unknown'}.`)]
    : [];
}

function drainEvents(before: Machine, after: Machine): MachineEvent[] {
  const drained = conditionOf(after, 'Drained');
  if (drained?.status !== 'True' || conditionOf(before, 'Drained')?.status === 'True') return [];
  return [normal(drained.message === DRAIN_SKIPPED ? 'DrainSkipped' : 'DrainSucceeded', drained.message ?? '')];
}

function listEvents(before: Machine, after: Machine): MachineEvent[] {
  return LISTS.flatMap(([field, reason, meaning]) => {
    const items = ownStatusOf(after)[field];
    if (!items || !differ(before, after, (machine) => ownStatusOf(machine)[field])) return [];
    return [warning(reason, `${meaning}: ${listSome(items, 10, '; ')}`)];
  });
}

function stateEvents(before: Machine, after: Machine): MachineEvent[] {
  const { state } = ownStatusOf(after);
  if (!state || state.phase === 'Ready' || state.reason === ownStatusOf(before).state?.reason) return [];
  if (!ORDINARY_WAITS.has(state.reason)) return [warning(failureEvent(after, state.reason), state.message)];
  const event = ORDINARY_WAITS.get(state.reason);
  return event ? [normal(event, state.message)] : [];
}

function failureEvent(machine: Machine, reason: string): string {
  if (reason === 'InvalidMachine') return 'FailedValidate';
  if (machine.metadata.deletionTimestamp) return 'FailedDelete';
  return providerStatusOf(machine).instanceState ? 'FailedUpdate' : 'FailedCreate';
}
