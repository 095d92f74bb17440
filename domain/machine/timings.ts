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

export const MACHINE_TIMINGS: MachineTimings = {
  pollMs: 5000,
  graceMs: 300_000,
  absenceMs: 10_000,
  drainMs: 20_000,
  stopDeadlineMs: 900_000,
  slowRetryMs: 120_000,
  recheckMs: 600_000,
};
