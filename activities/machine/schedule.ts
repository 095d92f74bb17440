import { ScheduleNotFoundError, ScheduleOverlapPolicy } from '@temporalio/client';
import type { ResourceWorkflows } from '../../adapters/temporal/resource-workflows.js';

/** Makes the Schedule that re-checks converged Machines, or corrects its interval. A paused one stays paused. */
export function ensureRecheckSchedule(
  { client, installation, taskQueue }: ResourceWorkflows,
  everyMs: number,
): Promise<void> {
  const scheduleId = `machine-recheck@${installation}`;
  const spec = { intervals: [{ every: everyMs }] };
  return client.withDeadline(Date.now() + 15_000, async () => {
    const schedule = client.schedule.getHandle(scheduleId);
    try {
      if ((await schedule.describe()).spec.intervals?.[0]?.every !== everyMs)
        await schedule.update((stored) => ({ ...stored, spec }));
    } catch (error) {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
      await client.schedule.create({
        scheduleId,
        spec,
        policies: { overlap: ScheduleOverlapPolicy.SKIP, catchupWindow: '1m' },
        action: { type: 'startWorkflow', workflowType: 'recheckMachines', workflowId: scheduleId, taskQueue },
      });
    }
  });
}
