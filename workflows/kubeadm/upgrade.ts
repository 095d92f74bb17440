import { sleep, workflowInfo } from '@temporalio/workflow';
import type { MarkedNode, StepContext } from '../../domain/kubeadm/step-context.js';
import { superseded } from '../../domain/resource/problem.js';
import { reconciling, type State } from '../../domain/resource/status.js';
import type { Pass } from '../convergence/pass.js';
import { announceKubeadmStep, steps } from './activities.js';

const LONGEST_PAUSE_MS = 20_000;

export async function upgrade(pass: Pass, site: StepContext, node: MarkedNode, drainsFirst: boolean): Promise<void> {
  const { name } = node;
  await steps.upgradeComponents(`Run kubeadm upgrade on ${name}`, site, node);
  if (drainsFirst) {
    await drain(pass, site, name);
    const state = reconciling('Upgrading', `Upgrading the kubelet of ${name} to ${site.settings.version}.`);
    await announceKubeadmStep('Status: Upgrading', site.revision, state, false);
    pass.show(state);
  }
  await steps.upgradeKubelet(`Upgrade the kubelet of ${name}`, site, node);
  if (drainsFirst) await steps.uncordonClusterNode(`Uncordon ${name}`, site, name);
}

/** Past `drainTimeout` it shows as stalled but keeps asking, so it goes on by itself once the budget allows. */
export async function drain(pass: Pass, site: StepContext, name: string): Promise<void> {
  for (let round = 1; ; round++) {
    const { drained, overdue, message } = await steps.drainClusterNode(`Drain ${name}`, site, name);
    if (drained) return;
    const advice = 'The work goes on from this node once they are gone. Loosen any budget that holds them.';
    const state: State = overdue
      ? { phase: 'Stalled', reason: 'DrainBlocked', message: `${message} ${advice}` }
      : reconciling('Draining', message);
    // A drain that may never end is a safe point, or no edit could get the cluster out of it.
    await announceKubeadmStep(`Status: ${state.reason}`, site.revision, state, overdue);
    pass.show(state);
    if (overdue && workflowInfo().continueAsNewSuggested) throw superseded();
    await sleep(Math.min(round * 1000, LONGEST_PAUSE_MS), { summary: `Wait for pods to leave ${name}` });
  }
}
