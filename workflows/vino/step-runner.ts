import type { PlanSummary, VinoStepActivities } from '../../activities/vino/activities.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { Problem, waiting } from '../../domain/resource/problem.js';
import { combine, stagesOf, type VinoObstacle, type Stages, type VinoStep } from '../../domain/vino/outcome.js';
import { stepsOf } from '../convergence/steps.js';

const steps = stepsOf<VinoStepActivities>();

const LOOK_AGAIN_MS = 2_000;

/** One walk through a Vino's steps, which gathers what held each host up. */
export class StepRunner {
  /** For the status. Set once the walk has come to an end of its own. */
  stages: Stages | undefined;
  private readonly failures: VinoObstacle[] = [];

  constructor(
    private readonly revision: ResourceRevision,
    private plan: PlanSummary,
  ) {}

  get hasValidSpec(): boolean {
    return this.plan.obstacles.every(({ stage }) => stage !== 'spec');
  }

  /** Goes on if the step fails for some hosts. Gives whether it worked for all. */
  async mayDo(step: VinoStep, summary: string): Promise<boolean> {
    if (!this.plan.steps.includes(step)) return true;
    const { failures, ...plan } = await steps[step](summary, this.revision);
    this.plan = plan;
    this.failures.push(...failures);
    return failures.length === 0;
  }

  /** Ends the walk if the step fails. */
  async mustDo(step: VinoStep, summary: string): Promise<void> {
    if (!(await this.mayDo(step, summary))) this.finish();
  }

  /** Throws what is still in the way, if anything. */
  finish(): void {
    const failedHosts = new Set(this.failures.map(({ host }) => host));
    const others = this.plan.obstacles.filter(({ host, reason }) => reason !== 'Progressing' || !failedHosts.has(host));
    const obstacles = [...this.failures, ...others];
    // A step that is still planned means that something changed after it ran. The DaemonSet's step does not count,
    // since it is always planned where an admission rule rewrites the DaemonSet.
    const unfinished = this.plan.steps.some((step) => step !== 'applyDaemonSet');
    if (unfinished && this.failures.length === 0) {
      const again = waiting('Progressing', 'Reconciliation progressing', LOOK_AGAIN_MS);
      obstacles.push({ ...again.toObstacle(), stage: 'BMHReady' });
    }
    this.stages = stagesOf(obstacles);
    const obstacle = combine(obstacles);
    if (obstacle) throw new Problem(obstacle);
  }
}
