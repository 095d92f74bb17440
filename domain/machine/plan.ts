import type { Instance } from './instance.js';
import { ownStatusOf, locationOf, type Machine } from './machine.js';
import type { MachineTimings } from './timings.js';

const elapsed = (time: string | undefined, now: Date): number => (time ? now.getTime() - Date.parse(time) : Infinity);

/** What it means that ECS lists no instance for a Machine. */
export type Absence =
  /** None was ever made, or a repeat of the create request will name it. */
  | 'NotCreated'
  /** One may have been made so lately that it is not listed yet. */
  | 'NotListedYet'
  /** There was one, or may have been one that no further request will name. More looks must confirm that it is gone. */
  | 'Missing';

export function explainAbsence(machine: Machine, timings: MachineTimings, now: Date): Absence {
  const { launch, refusal, stoppingSince } = ownStatusOf(machine);
  const hadInstance = locationOf(machine).instanceId !== undefined;
  const sendsNoMore = refusal !== undefined || machine.metadata.deletionTimestamp !== undefined;
  if (!hadInstance && !(sendsNoMore && launch?.sentAt)) return 'NotCreated';
  return !stoppingSince && elapsed(launch?.sentAt, now) < timings.graceMs ? 'NotListedYet' : 'Missing';
}

/** True if nothing says that an instance exists or ever might have. */
export function neverHadInstance(machine: Machine): boolean {
  return !machine.spec?.providerID && !locationOf(machine).instanceId && !ownStatusOf(machine).launch?.sentAt;
}

export function mayCreate(machine: Machine): boolean {
  const isOver =
    machine.metadata.deletionTimestamp || machine.status?.phase === 'Failed' || ownStatusOf(machine).refusal;
  return !isOver && !machine.spec?.providerID && !locationOf(machine).instanceId;
}

/** A request follows edits of the spec only for as long as ECS has turned down every copy of it. */
export function needsRequest(machine: Machine): boolean {
  const { launch } = ownStatusOf(machine);
  return !launch || (!launch.sentAt && launch.generation !== machine.metadata.generation);
}

export type TerminationStep = 'stop' | 'wait' | 'delete' | 'force';

export function terminationStep(
  machine: Machine,
  { state }: Instance,
  timings: MachineTimings,
  now: Date,
): TerminationStep {
  const { stoppingSince } = ownStatusOf(machine);
  if (state === 'Stopped') return 'delete';
  if (stoppingSince && elapsed(stoppingSince, now) > timings.stopDeadlineMs) return 'force';
  return state === 'Running' ? 'stop' : 'wait';
}

/** The pause before the next look, which grows with the time that the Machine has spent waiting for this reason. */
export function pauseFor(machine: Machine, reason: string, growth: number, timings: MachineTimings, now: Date): number {
  const { state } = ownStatusOf(machine);
  const waited = state?.reason === reason ? elapsed(state.since, now) : 0;
  return Math.round(Math.min(Math.max(timings.pollMs, waited * growth), timings.slowRetryMs));
}
