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

/** The Events for one write of a Machine's status. A write that changes nothing of note has none. */
export function eventsFor(before: Machine, after: Machine): MachineEvent[] {
  const events: MachineEvent[] = [];
  const normal = (reason: string, message: string): number => events.push({ type: 'Normal', reason, message });
  const changed = (part: (machine: Machine) => unknown): boolean => digestOf(part(before)) !== digestOf(part(after));
  const ownStatus = ownStatusOf(after);
  const { instanceId, instanceState } = providerStatusOf(after);

  if (ownStatus.instance && !ownStatusOf(before).instance) {
    normal(
      ownStatus.launch?.sentAt ? 'Create' : 'Update',
      `${ownStatus.launch?.sentAt ? 'Created' : 'Adopted'} instance ${instanceId}.`,
    );
  } else if (
    ownStatus.instance &&
    changed((machine) => [providerStatusOf(machine).instanceState, machine.status?.addresses])
  ) {
    normal('Update', `Instance ${instanceId} is ${instanceState ?? 'Unknown'}.`);
  }
  const drained = conditionOf(after, 'Drained');
  if (drained?.status === 'True' && conditionOf(before, 'Drained')?.status !== 'True') {
    normal(drained.message === DRAIN_SKIPPED ? 'DrainSkipped' : 'DrainSucceeded', drained.message ?? '');
  }
  for (const [field, reason, meaning] of LISTS) {
    const items = ownStatus[field];
    if (items && changed((machine) => ownStatusOf(machine)[field])) {
      events.push({ type: 'Warning', reason, message: `${meaning}: ${listSome(items, 10, '; ')}` });
    }
  }
  if (
    ownStatus.state &&
    ownStatus.state.phase !== 'Ready' &&
    changed((machine) => ownStatusOf(machine).state?.reason)
  ) {
    const { reason, message } = ownStatus.state;
    const event = ORDINARY_WAITS.get(reason);
    if (event) normal(event, message);
    if (!ORDINARY_WAITS.has(reason)) events.push({ type: 'Warning', reason: failureEvent(after, reason), message });
  }
  return events;
}

function failureEvent(machine: Machine, reason: string): string {
  if (reason === 'InvalidMachine') return 'FailedValidate';
  if (machine.metadata.deletionTimestamp) return 'FailedDelete';
  return providerStatusOf(machine).instanceState ? 'FailedUpdate' : 'FailedCreate';
}
