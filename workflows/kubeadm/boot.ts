import { workflowInfo } from '@temporalio/workflow';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { Problem, superseded } from '../../domain/resource/problem.js';
import { reconciling } from '../../domain/resource/status.js';
import { waits } from './activities.js';
import type { PlanRun } from './plan-run.js';

/** Repeats a step for as long as it has its host reboot, and waits for the host each time. */
export async function throughReboots<T>(
  plan: PlanRun,
  node: ClusterNode,
  step: () => Promise<T>,
  bootIdIn: (result: T) => string | undefined,
): Promise<T> {
  const { name } = node;
  for (let askedAt: number | undefined; ;) {
    const result = await step();
    const bootId = bootIdIn(result);
    if (bootId === undefined) return result;
    askedAt ??= Date.now();
    await plan.announce(reconciling('Rebooting', `Waiting for ${name} to come back from its reboot.`));
    for (let state = 'away'; state !== 'back';) {
      if (workflowInfo().continueAsNewSuggested) throw superseded();
      state = await waits.awaitBoot(`Wait for ${name} to come back`, plan.context, node, bootId, askedAt);
      if (state === 'overdue') throw didNotReturn(name);
    }
  }
}

function didNotReturn(name: string): Problem {
  const message = `${name} was asked to reboot for its new settings, and is not back. No other node gets them meanwhile. Bring it up and the work goes on by itself, or remove it from the spec.`;
  return new Problem({ remedy: 'stall', reason: 'NodeDidNotReturn', message, recheckMs: 60_000 });
}
