import { steps, waits } from '../activities.js';
import { phase } from '../plan-run.js';
import { patchNodes } from './patch.js';
import { prepare, publishKubeconfig, reset, route } from './shared.js';

const namesOf = (nodes: { name: string }[]): string[] => nodes.map(({ name }) => name);

export const installFirstMaster = phase('install', {
  adopt: ({ nodes }, plan, summary) => steps.adoptNodes(summary, plan.context, plan.nodes(nodes)),
  reset,
  prepare,
  patchNodes,
  init: ({ node }, plan, summary) => steps.createCluster(summary, plan.context, plan.node(node)),
  publishKubeconfig,
});

export const joinNodes = phase('join', {
  publishKubeconfig,
  prepare,
  patchNodes,
  joinMaster: ({ node }, plan, summary) => steps.joinCluster(summary, plan.context, [plan.node(node)]),
  joinWorkers: ({ nodes }, plan, summary) =>
    plan.inGroups(nodes, (group) => steps.joinCluster(summary, plan.context, group)),
});

export const applyAddOns = phase('addOns', {
  route,
  syncFiles: ({ nodes }, plan) =>
    plan.eachNode(nodes, (node) => steps.syncFiles(`Write the files on ${node.name}`, plan.context, node)),
  applyManifests: (_step, plan, summary) => steps.applyManifests(summary, plan.context),
  mark: ({ nodes }, plan, summary) =>
    plan.inGroups(nodes, (group) => steps.setLabelsAndTaints(summary, plan.context, namesOf(group))),
});

export const verify = phase('verify', {
  verify: ({ nodes, dns }, plan, summary) => waits.awaitNodes(summary, plan.context, namesOf(nodes), dns),
  checkPodTraffic: ({ nodes, peers, dns }, plan, summary) =>
    waits.checkPodTraffic(summary, plan.context, plan.nodes(nodes), plan.nodes(peers), dns),
});
