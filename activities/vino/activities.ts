import { revisionOf, type ResourceRef, type ResourceRevision } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';
import { stateOf, type State } from '../../domain/resource/status.js';
import { VINO_FINALIZER } from '../../domain/vino/names.js';
import { VINO_STEPS, type Hindrance, type Stages, type VinoStep } from '../../domain/vino/outcome.js';
import { planVino, stepsIn } from '../../domain/vino/plan.js';
import { VINOES, type Vino } from '../../domain/vino/schema.js';
import { withVinoState } from '../../domain/vino/status.js';
import { addFinalizer, readRevision, removeFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import type { StatusWriter } from '../status/status-writer.js';
import { gatherFacts, type Runtime } from './gather-facts.js';
import { runStep } from './steps.js';

const MOST_HINDRANCES = 500;

/** A plan without its objects, which hold secrets and stay out of workflow history. */
export interface Outlook {
  steps: VinoStep[];
  hindrances: Hindrance[];
}

export interface VinoSurvey {
  revision: ResourceRevision;
  /** No worker has reported on this spec yet. */
  isNew: boolean;
  isDeleting: boolean;
  hasFinalizer: boolean;
  outlook: Outlook;
}

export type VinoStepActivities = Record<
  VinoStep,
  (revision: ResourceRevision) => Promise<Outlook & { failures: Hindrance[] }>
>;

export interface VinoActivities extends VinoStepActivities {
  /** Nothing if the Vino is gone. */
  surveyVino: (ref: ResourceRef) => Promise<VinoSurvey | undefined>;
  addVinoFinalizer: (revision: ResourceRevision) => Promise<void>;
  removeVinoFinalizer: (revision: ResourceRevision) => Promise<void>;
  reportVino: (target: ResourceRef | ResourceRevision, state: State, stages?: Stages) => Promise<void>;
}

export async function outlookOf(runtime: Runtime, vino: Vino): Promise<Outlook> {
  try {
    const plan = planVino(await gatherFacts(runtime, vino));
    return { steps: stepsIn(plan), hindrances: worstOf(plan.hindrances) };
  } catch (error) {
    if (!(error instanceof Problem) || error.reason !== 'InvalidSpec') throw error;
    return { steps: [], hindrances: [{ ...error.toObstacle(), stage: 'spec' }] };
  }
}

function worstOf(hindrances: Hindrance[]): Hindrance[] {
  return hindrances
    .toSorted((a, b) => Number(a.remedy === 'wait') - Number(b.remedy === 'wait'))
    .slice(0, MOST_HINDRANCES);
}

export function createVinoActivities(
  runtime: Runtime,
  status: StatusWriter,
  workflowIdOf: (ref: ResourceRef) => string,
): VinoActivities {
  const { api } = runtime;

  /** Each step plans afresh, so it is safe to repeat, and ends with a look at what it has opened the way for. */
  const stepActivity =
    (step: VinoStep): VinoActivities[VinoStep] =>
    async (revision) => {
      const stillWanted = (): Promise<Vino> => readRevision(api, VINOES, revision);
      const facts = await gatherFacts(runtime, await stillWanted());
      const failures = await runStep(step, { runtime, facts, plan: planVino(facts), stillWanted });
      return { ...(await outlookOf(runtime, await stillWanted())), failures: worstOf(failures) };
    };

  return {
    ...(Object.fromEntries(VINO_STEPS.map((step) => [step, stepActivity(step)])) as VinoStepActivities),

    async surveyVino(ref) {
      const vino = await api.get(VINOES, ref);
      if (!vino) return undefined;
      return {
        revision: revisionOf(VINOES, vino),
        isNew: stateOf(vino) === undefined,
        isDeleting: vino.metadata.deletionTimestamp !== undefined,
        hasFinalizer: vino.metadata.finalizers?.includes(VINO_FINALIZER) ?? false,
        outlook: await outlookOf(runtime, vino),
      };
    },

    addVinoFinalizer: (revision) => addFinalizer(api, VINOES, revision, VINO_FINALIZER),
    removeVinoFinalizer: (revision) => removeFinalizer(api, VINOES, revision, VINO_FINALIZER),

    async reportVino(target, state, stages) {
      await status.update(VINOES, target, (stored, { metadata: { generation = 0 } }) => {
        if ('generation' in target && target.generation !== generation) return stored;
        return withVinoState({ ...stored, workflowId: workflowIdOf(target) }, state, stages, generation, new Date());
      });
    },
  };
}
