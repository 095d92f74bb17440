import type { ProvisioningActivities } from '../../activities/provisioning/activities.js';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import { stepOf, type ProvisioningPlan } from '../../domain/provisioning/plan-types.js';
import { readyMessage } from '../../domain/provisioning/ready-message.js';
import { Problem } from '../../domain/resource/problem.js';
import { ready, reconciling } from '../../domain/resource/status.js';
import type { Pass } from '../convergence/pass.js';
import { quickStepsOf, stepsOf } from '../convergence/steps.js';
import { describePlan } from './details.js';

/** A plan whose nodes all have hosts, and the pass that carries it out. */
export interface Work extends ProvisioningPlan {
  cluster: Cluster;
  pass: Pass;
}

const steps = stepsOf<ProvisioningActivities>();
const quickSteps = quickStepsOf<ProvisioningActivities>();

/** Nothing if the Provisioning is gone. Ends the pass if the spec is refused or a host is missing. */
export async function findHostsAndPlan(pass: Pass): Promise<Work | undefined> {
  const plan = await quickSteps.planProvisioning('Find the hosts and plan', pass.ref, pass.observed);
  if (!plan) return undefined;
  const { revision, register, findings, cluster, obstacle } = plan;
  pass.workOn(revision);
  pass.showDetails(describePlan(plan));

  if (register) await quickSteps.registerCluster(`Take the cluster name ${register.name}`, revision, register);
  if (findings) await quickSteps.recordFindings('Record what has changed', revision, findings);
  const undo = stepOf(plan, 'undoClaims');
  if (undo) await steps.releaseHosts(undo.summary, revision, undo.releases);

  if (!cluster && obstacle) throw new Problem(obstacle);
  if (cluster && plan.isDeleting)
    await pass.report(reconciling('Deleting', `Removing ${cluster.name} and releasing its hosts.`));
  return cluster && { ...plan, cluster, pass };
}

export async function claimHosts(work: Work): Promise<void> {
  const step = stepOf(work, 'claimHosts');
  if (step) await steps.claimHosts(step.summary, work.cluster, step);
}

/** The cluster's Software starts when this ConfigMap appears. */
export async function publishAddresses(work: Work): Promise<void> {
  const step = stepOf(work, 'publishAddresses');
  if (step) await steps.publishAddresses(step.summary, work.cluster);
}

export async function removeObjects(work: Work): Promise<void> {
  const step = stepOf(work, 'removeObjects');
  if (step) await steps.removeObjects(step.summary, work.cluster);
}

/** `wiped` names the records of hosts that were reset, and so need not be retained. */
export async function releaseHosts(work: Work, wiped: string[]): Promise<void> {
  const step = stepOf(work, 'releaseHosts');
  if (!step) return;
  const releases = step.releases.map((release) =>
    wiped.includes(release.record) ? { ...release, retain: false } : release,
  );
  await steps.releaseHosts(step.summary, work.revision, releases);
}

export async function finishDeletion({ pass, revision, cluster }: Work): Promise<void> {
  await steps.finishDeletion('Remove the finalizer', revision);
  pass.show(ready('Deleted', `${cluster.name} is removed, and its hosts are released.`));
}

export async function conclude(work: Work): Promise<void> {
  const { pass, cluster, obstacle } = work;
  pass.showDetails(describePlan({ ...work, steps: [] }));
  if (obstacle) throw new Problem(obstacle);
  await pass.report(ready('Provisioned', readyMessage(cluster)));
}
