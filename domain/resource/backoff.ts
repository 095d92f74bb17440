export interface Backoff {
  firstMs: number;
  longestMs: number;
  /** By how much each pause exceeds the one before. The default is 2. */
  factor?: number;
  /** The share of a pause that chance may cut off, so that many callers spread out. Not for plans, which are pure. */
  jitter?: number;
}

/** The milliseconds to wait after so many failures in a row. */
export function backoffMs(failures: number, { firstMs, longestMs, factor = 2, jitter = 0 }: Backoff): number {
  return Math.min(firstMs * factor ** (failures - 1), longestMs) * (1 - jitter * Math.random());
}
