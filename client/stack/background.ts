import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type RunningStack, runningStack } from './control.js';
import type { SupervisorPlan } from './supervisor.js';

export interface StartReport {
  stack?: RunningStack;
  error?: string;
}

/** Starts a supervisor that outlives this process and its terminal, and waits until everything is ready. */
export async function startInBackground(plan: SupervisorPlan): Promise<RunningStack> {
  const log = join(plan.folder, 'logs', 'supervisor.log');
  mkdirSync(dirname(log), { recursive: true });
  const output = openSync(log, 'a', 0o600);
  const child = fork(new URL('background-main.js', import.meta.url), {
    cwd: plan.folder,
    detached: true,
    execArgv: [],
    stdio: ['ignore', output, output, 'ipc'],
  });
  closeSync(output);
  child.send(plan);

  const ended = once(child, 'close');
  const [report] = (await Promise.race([once(child, 'message'), ended.then(() => [{}])])) as [StartReport];
  if (report.stack) {
    child.disconnect();
    child.unref();
    return report.stack;
  }
  await ended;
  // With nothing to report, it found that another `up` had been quicker.
  const other = report.error === undefined ? await runningStack(plan.folder) : undefined;
  if (!other) throw new Error(report.error ?? `The stack ended before it was ready. See ${log}.`);
  return other;
}
