import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it stops throwing, and gives its result. The deadline only ends a test that has failed. */
export async function eventually(
  check,
  { timeoutMs = 90_000, intervalMs = 100, pause = () => sleep(intervalMs) } = {},
) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await pause();
    }
  }
}
