import { revisionOf, type ResourceRef, type ResourceRevision } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';
import { stateOf, type State } from '../../domain/resource/status.js';
import { VINO_FINALIZER } from '../../domain/vino/names.js';
import { VINO_STEPS, type VinoObstacle, type Stages, type VinoStep } from '../../domain/vino/outcome.js';
import { planVino, stepsIn } from '../../domain/vino/plan.js';
import { VINOES, type Vino } from '../../domain/vino/schema.js';
import { withVinoState } from '../../domain/vino/status.js';
import { addFinalizer, readRevision, removeFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import type { StatusWriter } from '../status/status-writer.js';
import { gatherFacts, type VinoContext } from './gather-facts.js';
import { runStep } from './steps.js';
import { warnOfStockBuilder } from './warnings.js';

const MOST_OBSTACLES = 500;

/** A plan without its objects, which hold secrets and stay out of workflow history. */
export interface PlanSummary {
  steps: VinoStep[];
  obstacles: VinoObstacle[];
}

export interface VinoSurvey {
  revision: ResourceRevision;
  /** No worker has reported on this spec yet. */
  isNew: boolean;
  isDeleting: boolean;
  hasFinalizer: boolean;
  plan: PlanSummary;
}

export type VinoStepActivities = Record<
  VinoStep,
  (revision: ResourceRevision) => Promise<PlanSummary & { failures: VinoObstacle[] }>
>;

export interface VinoActivities extends VinoStepActivities {
  /** Nothing if the Vino is gone. */
  surveyVino: (ref: ResourceRef) => Promise<VinoSurvey | undefined>;
  addVinoFinalizer: (revision: ResourceRevision) => Promise<void>;
  removeVinoFinalizer: (revision: ResourceRevision) => Promise<void>;
  reportVino: (target: ResourceRef | ResourceRevision, state: State, stages?: Stages) => Promise<void>;
}

export async function summarizePlan(context: VinoContext, vino: Vino): Promise<PlanSummary> {
  try {
    const plan = planVino(await gatherFacts(context, vino));
    return { steps: stepsIn(plan), obstacles: worstOf(plan.obstacles) };
  } catch (error) {
    if (!(error instanceof Problem) || error.reason !== 'InvalidSpec') throw error;
    return { steps: [], obstacles: [{ ...error.toObstacle(), stage: 'spec' }] };
  }
}

function worstOf(obstacles: VinoObstacle[]): VinoObstacle[] {
  return obstacles
    .toSorted((a, b) => Number(a.remedy === 'wait') - Number(b.remedy === 'wait'))
    .slice(0, MOST_OBSTACLES);
}

export function createVinoActivities(
  context: VinoContext,
  status: StatusWriter,
  workflowIdOf: (ref: ResourceRef) => string,
): VinoActivities {
  const { api } = context;

  /** Each step plans afresh, so it is safe to repeat, and gives the plan as it is afterwards. */
  const stepActivity =
    (step: VinoStep): VinoActivities[VinoStep] =>
    async (revision) => {
      const stillWanted = (): Promise<Vino> => readRevision(api, VINOES, revision);
      const facts = await gatherFacts(context, await stillWanted());
      const failures = await runStep(step, { context, facts, plan: planVino(facts), stillWanted });
      return { ...(await summarizePlan(context, await stillWanted())), failures: worstOf(failures) };
    };

  return {
    ...(Object.fromEntries(VINO_STEPS.map((step) => [step, stepActivity(step)])) as VinoStepActivities),

    async surveyVino(ref) {
      const vino = await api.get(VINOES, ref);
      if (!vino) return undefined;
      const isNew = stateOf(vino) === undefined;
      if (isNew) await warnOfStockBuilder(context, vino);
      return {
        revision: revisionOf(VINOES, vino),
        isNew,
        isDeleting: vino.metadata.deletionTimestamp !== undefined,
        hasFinalizer: vino.metadata.finalizers?.includes(VINO_FINALIZER) ?? false,
        plan: await summarizePlan(context, vino),
      };
    },

    addVinoFinalizer: async (revision) => void (await addFinalizer(api, VINOES, revision, VINO_FINALIZER)),
    removeVinoFinalizer: (revision) => removeFinalizer(api, VINOES, revision, VINO_FINALIZER),

    async reportVino(target, state, stages) {
      await status.update(VINOES, target, (stored, { metadata: { generation = 0 } }) => {
        if ('generation' in target && target.generation !== generation) return stored;
        return withVinoState({ ...stored, workflowId: workflowIdOf(target) }, state, stages, generation, new Date());
      });
    },
  };
}
