import { workflowInfo } from '@temporalio/workflow';
import type { PlannedPass } from '../../activities/kubeadm/plan-pass.js';
import type { NodeRef } from '../../domain/kubeadm/facts.js';
import type { MarkedNode } from '../../domain/kubeadm/step-context.js';
import { describeStep, stepState, type Step } from '../../domain/kubeadm/steps.js';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import type { HeldCluster, Outcome } from '../../domain/provisioning/installer.js';
import { Problem, retryable, superseded } from '../../domain/resource/problem.js';
import type { Pass } from '../convergence/pass.js';
import { announceKubeadmStep, steps, waits } from './activities.js';
import { forAll, inBatches } from './batches.js';
import { drain, upgrade } from './upgrade.js';

const MOST_PLANS = 6;
const NODES_PER_STEP = 20;

/** After these a node is half-way, and an edit has to wait. */
const UNFINISHED: Step['kind'][] = ['init', 'drain', 'dropMember', 'reset', 'unpackBackup', 'restore'];

export async function convergeWithKubeadm(pass: Pass, held: HeldCluster): Promise<Outcome> {
  const outcome = { ready: [], down: [], removed: [], wiped: [], obstacle: held.refusal };
  if (held.refusal || held.awaitsHosts) return outcome;
  const { wiped } = await installWithKubeadm(pass, held);
  const [ready, removed] = [held.nodes.map(({ record }) => record), held.leaving.map(({ record }) => record)];
  return { ...outcome, ready, removed, wiped };
}

/** Looks, plans and acts until a plan is empty. Gives the records of the leaving hosts that are clean. */
async function installWithKubeadm(pass: Pass, cluster: Cluster): Promise<{ wiped: string[] }> {
  for (let round = 1; ; round++) {
    const plan = await steps.planKubeadm('Look at the hosts, and plan', cluster);
    if (!plan?.steps.length) {
      if (plan?.obstacle) throw new Problem(plan.obstacle);
      return { wiped: plan?.wiped ?? [] };
    }
    const texts = plan.steps.map(describeStep);
    if (round > MOST_PLANS) throw retryable('NotConverging', `This keeps coming undone: ${texts[0]?.summary}.`);

    const run = runnerFor(pass, cluster, plan);
    let isSafePoint = true;
    for (const [index, step] of plan.steps.entries()) {
      // The next pass starts with an empty history, and plans what is left.
      if (isSafePoint && index > 0 && workflowInfo().continueAsNewSuggested) throw superseded();
      const state = stepState(plan.steps, index);
      await announceKubeadmStep(`Status: ${state.reason}`, cluster.revision, state, isSafePoint);
      pass.show(state);
      pass.showDetails(texts.map((text, at) => `- [${at < index ? 'x' : ' '}] ${text.summary}`).join('\n'));
      await run(step, describeStep(step).summary);
      isSafePoint = !UNFINISHED.includes(step.kind);
    }
    pass.showDetails('');
  }
}

function runnerFor(pass: Pass, cluster: Cluster, plan: PlannedPass): (step: Step, summary: string) => Promise<unknown> {
  const { site } = plan;
  const marks = new Map(plan.marks);
  const byRecord = new Map([...cluster.nodes, ...cluster.leaving].map((node) => [node.record, node]));
  const of = ({ record, name }: NodeRef): MarkedNode => {
    const node = byRecord.get(record);
    if (!node) throw superseded();
    return { ...node, marks: marks.get(name) ?? { labels: {}, taints: [] } };
  };
  const inGroups = (nodes: NodeRef[], work: (group: MarkedNode[]) => Promise<void>): Promise<void> =>
    forAll(inBatches(nodes.map(of), NODES_PER_STEP), work, 3);

  return (step, summary) => {
    switch (step.kind) {
      case 'prepare':
        return forAll(step.nodes, (node) => steps.prepareHost(`Prepare ${node.name}`, site, of(node)));
      case 'init':
        return steps.initCluster(summary, site, of(step.node));
      case 'publishKubeconfig':
        return steps.publishKubeconfig(summary, site);
      case 'joinMaster':
        return steps.joinNodes(summary, site, [of(step.node)]);
      case 'joinWorkers':
        return inGroups(step.nodes, (group) => steps.joinNodes(summary, site, group));
      case 'route':
        return inGroups(step.nodes, (group) => steps.routePods(summary, site, group));
      case 'applyManifests':
        return steps.applyClusterManifests(summary, site);
      case 'mark':
        return inGroups(step.nodes, (group) => steps.markNodes(summary, site, group));
      case 'verify':
        return waits.verifyCluster(
          summary,
          site,
          step.nodes.map(({ name }) => name),
        );

      case 'drain':
        return drain(pass, site, step.node.name);
      case 'uncordon':
        return steps.uncordonClusterNode(summary, site, step.node.name);
      case 'dropMember':
        return steps.dropEtcdMember(summary, site, step.id);
      case 'reset':
        return steps.resetNode(summary, site, of(step.node), step.release);
      case 'deleteNode':
        return steps.deleteClusterNode(summary, site, step.node.name);

      case 'reconfigure':
        return steps.reconfigureNode(summary, site, of(step.node));
      case 'snapshot':
        return steps.backUpBeforeUpgrade(summary, site, new Date().toISOString());
      case 'upgrade':
        return forAll(step.nodes, (node) => upgrade(pass, site, of(node), step.drain));
      case 'renewCertificates':
        return steps.renewCertificates(summary, site, of(step.node));
      case 'unpackBackup':
        return steps.unpackBackup(summary, site, of(step.node), step.request);
      case 'restore':
        return steps.restoreCluster(
          summary,
          site,
          of(step.node),
          step.request,
          cluster.nodes.map(({ name }) => name),
        );
    }
  };
}
