import { createTimeout } from 'retry';

export interface Backoff {
  minTimeout: number;
  maxTimeout: number;
  /** Up to twice as long, by chance. Not for the domain and for workflows. */
  randomize?: boolean;
}

/** The milliseconds to wait after so many failures in a row: `minTimeout` after the first, and then twice as long. */
export function backoffMs(failures: number, backoff: Backoff): number {
  return createTimeout(failures - 1, { factor: 2, ...backoff });
}
