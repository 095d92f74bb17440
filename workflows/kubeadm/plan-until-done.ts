import { describeStep } from '../../domain/kubeadm/steps/index.js';
import { stepsIn } from '../../domain/kubeadm/steps/plan.js';
import type { HeldCluster, Outcome } from '../../domain/provisioning/installer.js';
import { NO_NEWS } from '../../domain/provisioning/outcome.js';
import { retryable, SUPERSEDED } from '../../domain/resource/problem.js';
import { obstacleOf } from '../convergence/obstacles.js';
import type { Pass } from '../convergence/pass.js';
import { steps } from './activities.js';
import { PlanRun } from './plan-run.js';

const MOST_PLANS = 10;

/** Looks, plans and runs the plan, until one is empty. A step that fails ends the work, and becomes the obstacle. */
export async function planUntilDone(
  pass: Pass,
  held: HeldCluster,
  runbook: (plan: PlanRun) => Promise<void>,
): Promise<Outcome> {
  let outcome: Outcome = { ...NO_NEWS, obstacle: held.refusal };
  try {
    for (let plans = 0; ;) {
      const plan = await steps.lookAndPlan('Look at the hosts, and plan', held);
      outcome = plan?.outcome ?? outcome;
      const planned = plan ? stepsIn(plan) : [];
      if (!plan || !planned[0]) return outcome;

      // A long plan comes in parts, and those are progress.
      if (planned.length === plan.length && ++plans > MOST_PLANS) {
        throw retryable('NotConverging', `This keeps coming undone: ${describeStep(planned[0]).summary}.`);
      }
      await runbook(new PlanRun(pass, held, plan));
      pass.showDetails('');
    }
  } catch (error) {
    const obstacle = obstacleOf(error);
    if (obstacle.reason === SUPERSEDED) throw error;
    return { ...outcome, obstacle };
  }
}
