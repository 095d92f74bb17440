import { steps } from '../activities.js';
import type { Handler } from '../plan-run.js';

// The steps that several phases have.

export const prepareNode: Handler<'prepareNode'> = ({ nodes }, plan) =>
  plan.eachNode(nodes, (node) => steps.prepareNode(`Prepare ${node.name}`, plan.context, node));

export const resetNode: Handler<'resetNode'> = ({ node, release }, plan, summary) =>
  steps.resetNode(summary, plan.context, plan.node(node), release);

export const publishKubeconfig: Handler<'publishKubeconfig'> = (_step, plan, summary) =>
  steps.publishKubeconfig(summary, plan.context);

export const routePods: Handler<'routePods'> = ({ nodes }, plan, summary) =>
  plan.inGroups(nodes, (group) => steps.routePods(summary, plan.context, group));
