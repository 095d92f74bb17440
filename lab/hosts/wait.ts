import { setTimeout as sleep } from 'node:timers/promises';

/** Asks until the answer is true. An error from `check` ends the wait. */
export async function waitUntil(what: string, check: () => boolean | Promise<boolean>, seconds = 120): Promise<void> {
  const deadline = Date.now() + seconds * 1000;
  for (let pause = 20; !(await check()); pause = Math.min(pause * 1.5, 1000)) {
    if (Date.now() > deadline) throw new Error(`Waited ${seconds} s for ${what}.`);
    await sleep(pause);
  }
}
