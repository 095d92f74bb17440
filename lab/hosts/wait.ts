import pWaitFor from 'p-wait-for';

/** Asks until the answer is true. An error from `check` ends the wait. */
export async function waitUntil(what: string, check: () => boolean | Promise<boolean>, seconds = 120): Promise<void> {
  const timeout = { milliseconds: seconds * 1000, message: `Waited ${seconds} s for ${what}.` };
  await pWaitFor(async () => Boolean(await check()), { interval: 50, timeout });
}
