import type { Obstacle } from '../resource/problem.js';
import type { HeldCluster, Outcome } from './installer.js';
import type { NodeStatus } from './schema.js';

export const NO_NEWS: Outcome = { ready: [], down: [], removed: [], wiped: [] };

/** How soon an installer's passing fault is tried again while the status names a missing host. */
const RETRY_MS = 60_000;

/** Every node of the spec is installed, and every dropped one is out. */
export function isComplete({ awaitsHosts, refusal }: HeldCluster, { obstacle }: Outcome): boolean {
  return !awaitsHosts && !refusal && !obstacle;
}

export interface NodeNews {
  record: string;
  state: 'Ready' | 'NotReady';
  message?: string;
}

/** The rows that an outcome changes. It says nothing about a node that is in none of its lists. */
export function newsOf(cluster: HeldCluster, outcome: Outcome): NodeNews[] {
  const ready = new Set(outcome.ready);
  const down = new Map(outcome.down.map(({ record, message }) => [record, message]));
  return cluster.nodes.flatMap(({ record, state, message }): NodeNews[] => {
    if (state === 'Unavailable') return [];
    const seen = down.get(record);
    if (seen !== undefined) {
      const isKnown = state === 'Reimaged' || (state === 'NotReady' && message === seen);
      return isKnown ? [] : [{ record, state: 'NotReady', message: seen }];
    }
    // A crash may have come between the installer's last look and the writing of these rows.
    const isDone = ready.has(record) || (state === 'Installing' && isComplete(cluster, outcome));
    return isDone && state !== 'Ready' ? [{ record, state: 'Ready' }] : [];
  });
}

export function withNews<Node extends NodeStatus>(nodes: Node[], news: NodeNews[]): Node[] {
  const byRecord = new Map<string | undefined, NodeNews>(news.map((item) => [item.record, item]));
  return nodes.map((node) => {
    const item = byRecord.get(node.record);
    if (!item || node.state === 'Leaving' || node.state === 'Unavailable') return node;
    const message = item.message ?? (node.state === 'Installing' ? node.message : undefined);
    return { ...node, state: item.state, message, installed: { image: node.image } };
  });
}

/** The plan's obstacle, such as a missing host, comes before all but a stall of the installer. */
export function firstObstacle(planned: Obstacle | undefined, met: Obstacle | undefined): Obstacle | undefined {
  if (!planned || !met || met.remedy === 'stall') return met ?? planned;
  return { ...planned, recheckMs: met.recheckMs ?? (met.remedy === 'retry' ? RETRY_MS : undefined) };
}
