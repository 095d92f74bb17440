import { steps, waits } from '../activities.js';
import { phase, type Handler } from '../plan-run.js';
import { awaitChart } from './charts.js';
import { finishPatch } from './patch.js';
import { prepareNode, publishKubeconfig, resetNode } from './shared.js';

export const restoreIfAsked = phase('restore', {
  prepareNode,
  unpackBackup: ({ node, request }, plan, summary) =>
    steps.unpackBackup(summary, plan.context, plan.node(node), request),
  resetNode,
  // The check has left the settings beside the backup, and the master that kept the accepted ones may be wiped by now.
  restoreCluster: ({ node, request }, plan, summary) =>
    steps.restoreCluster(summary, { ...plan.context, source: 'spec', contents: undefined }, plan.node(node), request),
  publishKubeconfig,
});

export const renewCertificates = phase('renew', {
  renewCertificates: ({ node, isRecovery }, plan, summary) =>
    waits.renewCertificates(summary, plan.context, plan.node(node), isRecovery),
});

const repairHost: Handler<'repairHost'> = ({ nodes, extent }, plan) =>
  plan.eachNode(nodes, (node) => steps.repairHost(`Repair ${node.name}`, plan.context, node, extent));

export const keepHostsPrepared = phase('upkeep', { repairHost, awaitChart });

export const repairNodes = phase('repair', {
  repairHost,
  rewriteManifests: (step, plan, summary) =>
    waits.rewriteManifests(summary, plan.context, plan.node(step.node), step.pods, step.waits),
  registerAgain: ({ node }, plan, summary) => waits.registerAgain(summary, plan.context, plan.node(node)),
  finishPatch,
});
