// The supervisor as a process of its own, which `startInBackground` forks and sends a plan.
import { once } from 'node:events';
import type { StartReport } from './background.js';
import { supervise, type SupervisorPlan } from './supervisor.js';

// The callback also swallows the error of a parent that has gone.
const report = (message: StartReport): Promise<void> =>
  new Promise((resolve) => process.send?.(message, () => resolve()));

const [plan] = (await once(process, 'message')) as [SupervisorPlan];
try {
  await supervise(plan, (stack) => void report({ stack }));
  process.exit(0);
} catch (error) {
  console.error(error);
  await report({ error: (error as Error).message });
  process.exit(1);
}
