import { workflowInfo } from '@temporalio/workflow';
import type { Step } from '../../../domain/kubeadm/steps/index.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { superseded } from '../../../domain/resource/problem.js';
import { reconciling } from '../../../domain/resource/status.js';
import { steps, waits } from '../activities.js';
import { forAll } from '../batches.js';
import { drain } from '../drain.js';
import type { Handler, PlanRun } from '../plan-run.js';

type NodeToPatch = Step<'patchNodes'>['nodes'][number];

export const patchNodes: Handler<'patchNodes'> = async (step, plan) => {
  const due: NodeToPatch[] = [];
  await forAll(step.nodes, async (ref) => {
    if (await steps.examineNode(`See what ${ref.name} needs`, plan.context, plan.node(ref), ref.tasks)) due.push(ref);
  });
  if (step.snapshots && due.some(({ tasks }) => tasks.some((task) => task !== 'reboot')))
    await steps.snapshotBeforePatch(
      'Take an etcd snapshot, once for this change',
      plan.context,
      new Date().toISOString(),
    );
  await forAll(due, (ref) => patchNode(plan, ref, step.drain));
};

export const finishPatch: Handler<'finishPatch'> = ({ node, askedAt }, plan) =>
  rebootAndFinish(plan, plan.node(node), askedAt);

async function patchNode(plan: PlanRun, ref: NodeToPatch, drainsFirst: boolean): Promise<void> {
  const { context } = plan;
  const { name, tasks, controlPlane } = ref;
  const node = plan.node(ref);
  const upgrades = tasks.includes('kubelet');
  if (upgrades && !controlPlane) await waits.runKubeadmUpgrade(`Run kubeadm upgrade on ${name}`, context, node);
  if (drainsFirst) await drain(plan, node, true);
  const isReboot = tasks.join() === 'reboot';
  if (!isReboot) await plan.announce(reconciling('Patching', `Installing packages on ${name}.`));
  await waits.installUpdates(
    isReboot ? `Note the reboot on ${name}` : `Install packages on ${name}`,
    context,
    node,
    tasks,
    drainsFirst,
  );
  if (upgrades) await waits.upgradeKubelet(`Upgrade the kubelet of ${name}`, context, node, true);
  await rebootAndFinish(plan, node);
}

/** A node that is overdue ends the plan. The next one says so, and goes no further. */
async function rebootAndFinish(plan: PlanRun, node: ClusterNode, earlier?: number): Promise<void> {
  const { context } = plan;
  const { name } = node;
  const askedAt = earlier ?? (await waits.askForReboot(`Reboot ${name}, if it needs that`, context, node));
  if (askedAt) await plan.announce(reconciling('Rebooting', `Waiting for ${name} to come back from its reboot.`));
  while (askedAt) {
    const state = await waits.awaitReturn(`Wait for ${name} to come back`, context, node, askedAt);
    if (state === 'overdue') return plan.abandon();
    if (state === 'back') break;
    if (workflowInfo().continueAsNewSuggested) throw superseded();
  }
  await waits.finishPatch(`Uncordon ${name}, and check the cluster`, context, node);
}
