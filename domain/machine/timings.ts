import { duration } from '../resource/fields.js';
import { checkSchema, formatIssue } from '../resource/validation.js';
import { z } from '../resource/zod.js';

/** How patient the Machine workflow is. All times are in milliseconds. */
export interface MachineTimings {
  /** Between looks at an instance that is starting, stopping or not listed yet. */
  pollMs: number;
  /** How long after a create request the instance may be missing from every list. */
  graceMs: number;
  /** Between the looks that confirm that an instance is gone. */
  absenceMs: number;
  /** Between rounds of a drain. */
  drainMs: number;
  /** How long a guest gets to shut down before its instance is deleted by force. */
  stopDeadlineMs: number;
  /** Between tries at what a person or a restock must put right. */
  slowRetryMs: number;
  /** Between the Schedule's checks of all converged Machines. */
  recheckMs: number;
}

const settings = z.strictObject({
  poll: duration.prefault('5s'),
  grace: duration.prefault('5m'),
  absence: duration.prefault('10s'),
  drain: duration.prefault('20s'),
  stopDeadline: duration.prefault('15m'),
  slowRetry: duration.prefault('2m'),
  recheck: duration.prefault('10m').refine((ms) => ms >= 1000, 'must be at least 1s'),
});

/** Reads METALFLOW_MACHINE_TIMINGS, such as `grace=10m,poll=2s`. */
export function parseTimings(text = ''): MachineTimings {
  const pairs = text.split(',').filter((pair) => pair.trim());
  const given = pairs
    .map((pair) => pair.split('=').map((part) => part.trim()))
    .map(([name = '', value = '']) => [name, value]);
  const checked = checkSchema(settings, Object.fromEntries(given));
  if (!checked.ok) throw new Error(`METALFLOW_MACHINE_TIMINGS: ${checked.issues.map(formatIssue).join('; ')}`);
  const { poll, grace, absence, drain, stopDeadline, slowRetry, recheck } = checked.value;
  return {
    pollMs: poll,
    graceMs: grace,
    absenceMs: absence,
    drainMs: drain,
    stopDeadlineMs: stopDeadline,
    slowRetryMs: slowRetry,
    recheckMs: recheck,
  };
}
