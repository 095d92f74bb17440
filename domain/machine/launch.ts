import type { FaultClass } from './ecs-faults.js';
import { ownStatusOf, type Launch } from './machine.js';
import { all, setCreation, setOwnStatus, type MachineEdit } from './status.js';
import type { MachineTimings } from './timings.js';

const SHORTAGE_TRIES = 5;

/** One sending of the create request, and the latest before it that may have made an instance. */
export interface CreateAttempt {
  at: string;
  earlier?: string;
}

export function refuse(reason: string, message: string): MachineEdit {
  return all(setOwnStatus({ refusal: { reason, message } }), setCreation(message));
}

export function setLaunch(fields: Partial<Launch>): MachineEdit {
  return (machine, now) => {
    const { launch } = ownStatusOf(machine);
    return launch ? setOwnStatus({ launch: { ...launch, ...fields } })(machine, now) : machine;
  };
}

/** What an error from RunInstances leaves in our part of the status. */
export function afterFailedSend(
  send: CreateAttempt,
  fault: FaultClass,
  message: string,
  timings: MachineTimings,
): MachineEdit {
  return (machine, now) => {
    const { launch, instance } = ownStatusOf(machine);
    if (instance) return machine;
    const madeNothing = !['OutcomeUnknown', 'Busy', 'TokenConflict'].includes(fault);
    const shortages = (launch?.shortages ?? 0) + 1;
    return all(
      setCreation(message),
      // An attempt that overlaps this one may have put its own time there.
      madeNothing && launch?.sentAt === send.at && setLaunch({ sentAt: send.earlier }),
      fault === 'Shortage' &&
        setLaunch({ shortages, retryAt: new Date(now.getTime() + timings.slowRetryMs).toISOString() }),
      fault === 'Shortage' && shortages >= SHORTAGE_TRIES && refuse('InsufficientResources', message),
      fault === 'BadSpec' && refuse('InvalidConfiguration', message),
      fault === 'TokenConflict' && refuse('CreateError', message),
    )(machine, now);
  };
}
