import { setTimeout as sleep } from 'node:timers/promises';

/** Waits this long, or until `signal` aborts. */
export function nap(milliseconds: number, signal: AbortSignal): Promise<void> {
  return sleep(milliseconds, undefined, { signal }).catch(() => undefined);
}
