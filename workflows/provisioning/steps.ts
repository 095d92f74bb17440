import type { ProvisioningActivities } from '../../activities/provisioning/activities.js';
import type { HeldCluster, Outcome } from '../../domain/provisioning/installer.js';
import { firstObstacle, newsOf, NO_NEWS, withNews } from '../../domain/provisioning/outcome.js';
import { stepOf, type ProvisioningPlan } from '../../domain/provisioning/plan-types.js';
import { readyMessage } from '../../domain/provisioning/ready-message.js';
import { Problem } from '../../domain/resource/problem.js';
import { ready, reconciling } from '../../domain/resource/status.js';
import { objectStepsOf } from '../convergence/object-steps.js';
import type { Pass } from '../convergence/pass.js';
import { quickStepsOf, stepsOf } from '../convergence/steps.js';
import { answeringEdits } from './answer-edits.js';
import { describePlan } from './details.js';
import { INSTALLERS, type Installer } from './installers.js';

/** A plan with hosts to work on, and the pass that carries it out. */
export interface Work extends ProvisioningPlan {
  cluster: HeldCluster;
  pass: Pass;
}

const steps = stepsOf<ProvisioningActivities>();
const quickSteps = quickStepsOf<ProvisioningActivities>();

/** Nothing if the Provisioning is gone. Ends the pass if an obstacle leaves the installer nothing to do. */
export async function findHostsAndPlan(pass: Pass): Promise<Work | undefined> {
  const plan = await quickSteps.planProvisioning('Find the hosts and plan', pass.ref, pass.observed);
  if (!plan) return undefined;
  const { revision, register, findings, warning, cluster, obstacle } = plan;
  pass.workOn(revision);
  pass.showDetails(describePlan(plan));

  if (register) await quickSteps.registerCluster(`Take the cluster name ${register.name}`, revision, register);
  if (findings) await quickSteps.recordFindings('Record what has changed', revision, findings);
  if (warning) await quickSteps.recordWarning(`Warn: ${warning.reason}`, revision, warning);
  const undo = stepOf(plan, 'undoClaims');
  if (undo) await steps.releaseHosts(undo.summary, revision, undo.releases);

  if (!cluster && obstacle) throw new Problem(obstacle);
  if (cluster && plan.isDeleting)
    await pass.report(reconciling('Deleting', `Removing ${cluster.name} and releasing its hosts.`));
  return cluster && { ...plan, cluster, pass };
}

export async function claimHosts(work: Work): Promise<void> {
  const step = stepOf(work, 'claimHosts');
  if (step) await objectStepsOf<ProvisioningActivities>(work.cluster).claimHosts(step.summary, work.cluster, step);
}

/** If the plan has no step for the installer, the leaving nodes count as removed, since it has nothing to undo. */
export async function runInstaller(work: Work, task: keyof Installer): Promise<Outcome> {
  const { pass, cluster } = work;
  const step = stepOf(work, 'runInstaller');
  if (step) return answeringEdits(pass, work.revision, INSTALLERS[cluster.installer][task](pass, cluster, step.steps));
  return { ...NO_NEWS, removed: cluster.leaving.map(({ record }) => record) };
}

export async function removeObjects(work: Work): Promise<void> {
  const step = stepOf(work, 'removeObjects');
  if (step) await steps.removeObjects(step.summary, work.cluster);
}

export async function finishDeletion({ pass, revision, cluster }: Work, { obstacle }: Outcome): Promise<void> {
  // The worker's log keeps this even where no Event can be written, as in a namespace that is being deleted.
  if (obstacle) await pass.report(reconciling('Deleted', obstacle.message));
  await steps.finishDeletion('Remove the finalizer', revision);
  const message = `${cluster.name} is removed, and its hosts are released.`;
  pass.show(ready('Deleted', obstacle ? `${message} ${obstacle.message}` : message));
}

export async function conclude(work: Work, outcome: Outcome): Promise<void> {
  const { pass, cluster } = work;
  pass.showDetails(describePlan({ ...work, steps: [] }));
  const obstacle = firstObstacle(work.obstacle, outcome.obstacle);
  if (obstacle) throw new Problem(obstacle);
  const nodes = withNews(cluster.nodes, newsOf(cluster, outcome));
  await pass.report(ready('Provisioned', readyMessage({ ...cluster, nodes })));
}
