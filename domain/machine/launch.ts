import type { FaultClass } from './ecs-faults.js';
import { ledgerOf, type Launch } from './machine.js';
import { all, setCreation, setLedger, type Change } from './status.js';
import type { MachineTimings } from './timings.js';

const SHORTAGE_TRIES = 5;

/** One sending of the create request, and the latest before it that may have made an instance. */
export interface Send {
  at: string;
  earlier?: string;
}

export function refuse(reason: string, message: string): Change {
  return all(setLedger({ refusal: { reason, message } }), setCreation(message));
}

export function setLaunch(fields: Partial<Launch>): Change {
  return (machine, now) => {
    const { launch } = ledgerOf(machine);
    return launch ? setLedger({ launch: { ...launch, ...fields } })(machine, now) : machine;
  };
}

/** What an error from RunInstances leaves in the ledger. */
export function afterFailedSend(send: Send, fault: FaultClass, message: string, timings: MachineTimings): Change {
  return (machine, now) => {
    const { launch, instance } = ledgerOf(machine);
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
