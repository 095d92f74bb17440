import type { KudRun, NodeStatus } from '../provisioning/schema.js';

export const NODE_STATES = {
  Pending: 'Installing',
  Running: 'Installing',
  Succeeded: 'Ready',
  Failed: 'Claimed',
} as const;

/** The nodes once this run has started, or finished, on them. */
export function touchedBy({ phase }: KudRun, nodes: NodeStatus[]): NodeStatus[] {
  return nodes.map((node) => {
    if (node.record === undefined || node.state === 'Leaving' || node.state === 'Unavailable') return node;
    return {
      ...node,
      state: NODE_STATES[phase],
      installed: { image: node.image },
      message: node.state === 'Reimaged' ? undefined : node.message,
    };
  });
}
