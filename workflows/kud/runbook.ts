import type { ProvisioningActivities } from '../../activities/provisioning/activities.js';
import { stepOf } from '../../domain/provisioning/plan-types.js';
import { Problem, superseded } from '../../domain/resource/problem.js';
import { reconciling } from '../../domain/resource/status.js';
import { HOST_STEP, stepsOf } from '../convergence/steps.js';
import { installWithKubeadm, removeWithKubeadm } from '../kubeadm/index.js';
import type { Work } from '../provisioning/steps.js';

const steps = stepsOf<ProvisioningActivities>();
const hostSteps = stepsOf<ProvisioningActivities>(HOST_STEP);

const QUIET_MS = 2_000;

export async function installKubernetes(work: Work): Promise<{ wiped: string[] }> {
  if (stepOf(work, 'runKubeadm')) return installWithKubeadm(work.pass, work.cluster);
  await installWithKud(work);
  return { wiped: [] };
}

export async function stopKubernetes(work: Work): Promise<{ wiped: string[] }> {
  if (stepOf(work, 'runKubeadm')) return removeWithKubeadm(work.pass, work.cluster);
  await stopInstaller(work);
  return { wiped: [] };
}

async function installWithKud(work: Work): Promise<void> {
  const { cluster } = work;
  const adopt = stepOf(work, 'adoptInstall');
  if (adopt) await steps.adoptInstall(adopt.summary, cluster, adopt);

  await letEditsSettle(work);
  await stopInstaller(work);

  const verify = stepOf(work, 'verifyHosts');
  if (verify) await hostSteps.verifyHosts(verify.summary, cluster);
  const inventory = stepOf(work, 'writeInventory');
  if (inventory) await steps.writeInventory(inventory.summary, cluster);
  const start = stepOf(work, 'startInstaller');
  if (start) await steps.startInstaller(start.summary, cluster, start);

  const wait = stepOf(work, 'awaitInstaller');
  if (wait) throw new Problem(wait.obstacle);
}

/** A burst of edits should cost one new Job, and an edit that is taken back at once should cost none. */
async function letEditsSettle(work: Work): Promise<void> {
  if (!stepOf(work, 'startInstaller')?.awaitsQuiet) return;
  await work.pass.report(reconciling('Reinstalling', 'The spec has changed what is installed.'));
  if (await work.pass.waitForChange('Wait a moment for further edits', QUIET_MS)) throw superseded();
}

/** The pass ends here, and the next begins when the Job or its last pod is gone. */
async function stopInstaller(work: Work): Promise<void> {
  const step = stepOf(work, 'stopInstaller');
  if (!step) return;
  await steps.stopInstaller(step.summary, work.cluster, step);
  throw new Problem(step.obstacle);
}
