import { steps } from '../activities.js';
import { drain } from '../drain.js';
import { phase, type Handler } from '../plan-run.js';
import { reset, route } from './shared.js';

const departure: { [K in 'drain' | 'dropMember' | 'reset' | 'deleteNode']: Handler<K> } = {
  drain: ({ node }, plan) => drain(plan, plan.node(node)),
  dropMember: ({ id }, plan, summary) => steps.removeEtcdMember(summary, plan.context, id),
  reset,
  deleteNode: ({ node }, plan, summary) => steps.deleteNodeObject(summary, plan.context, node.name),
};

/** Nodes that are dead, or in the way of new ones or of an upgrade. */
export const clearAwayOldNodes = phase('clear', {
  ...departure,
  uncordon: ({ node }, plan, summary) => steps.uncordonMember(summary, plan.context, node.name),
});

/** Live nodes leave last, once their replacements work. */
export const removeNodes = phase('remove', { ...departure, route });
