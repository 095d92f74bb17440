import type { Instance } from './instance.js';
import { ledgerOf, locationOf, type Machine } from './machine.js';
import type { MachineTimings } from './timings.js';

const since = (time: string | undefined, now: Date): number => (time ? now.getTime() - Date.parse(time) : Infinity);

/** What it means that ECS lists no instance for a Machine. */
export type Absence =
  /** None was ever made, or a repeat of the request will name it. */
  | 'NotCreated'
  /** One may have been made so lately that it is not listed yet. */
  | 'NotListedYet'
  /** There was one, or there may have been one and no request will be sent again. Further looks must confirm it. */
  | 'Missing';

export function explainAbsence(machine: Machine, timings: MachineTimings, now: Date): Absence {
  const { launch, stoppingSince } = ledgerOf(machine);
  const hadInstance = locationOf(machine).instanceId !== undefined;
  const sendsNoMore = launch?.refusal !== undefined || machine.metadata.deletionTimestamp !== undefined;
  if (!hadInstance && !(sendsNoMore && launch?.sentAt)) return 'NotCreated';
  return !stoppingSince && since(launch?.sentAt, now) < timings.graceMs ? 'NotListedYet' : 'Missing';
}

/** True if nothing says that an instance exists or ever might have. */
export function neverHadInstance(machine: Machine): boolean {
  return !machine.spec?.providerID && !locationOf(machine).instanceId && !ledgerOf(machine).launch?.sentAt;
}

export type TerminationStep = 'stop' | 'wait' | 'delete' | 'force';

export function terminationStep({ state }: Instance, stoppingSince: string, timings: MachineTimings, now: Date): TerminationStep {
  if (state === 'Stopped') return 'delete';
  if (since(stoppingSince, now) > timings.stopDeadlineMs) return 'force';
  return state === 'Running' ? 'stop' : 'wait';
}
