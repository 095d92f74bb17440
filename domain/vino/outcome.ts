import type { Obstacle } from '../resource/problem.js';
import { listSome } from '../resource/text.js';

/** The activities that change something, in the order in which they run. */
export const VINO_STEPS = [
  'applyDaemonSet',
  'claimNodes',
  'allocateAddresses',
  'annotateNodes',
  'publishVms',
  'deleteSurplusHosts',
  'deleteSurplusSecrets',
  'releaseNodes',
  'deleteDaemonSet',
  'releaseAddresses',
] as const;

export type VinoStep = (typeof VINO_STEPS)[number];

/** Each has a condition of its own. */
export type Stage = 'DaemonSetReady' | 'BMHReady';

/** What keeps a Vino, or one of its hosts, from being ready. */
export interface VinoObstacle extends Obstacle {
  /** A faulty spec fails both. */
  stage: Stage | 'spec';
  host?: string;
}

const GRAVEST_FIRST = ['retry', 'stall', 'wait'];
const HOSTS_NAMED = 10;

/** One obstacle for many. Hosts with the same message share a line, and the worst comes first. */
export function combine(obstacles: readonly VinoObstacle[]): Obstacle | undefined {
  const sorted = obstacles.toSorted((a, b) => GRAVEST_FIRST.indexOf(a.remedy) - GRAVEST_FIRST.indexOf(b.remedy));
  const [worst] = sorted;
  if (!worst) return undefined;
  const hostsByMessage = new Map<string, string[]>();
  for (const { message, host } of sorted) {
    hostsByMessage.set(message, [...(hostsByMessage.get(message) ?? []), ...(host ? [host] : [])]);
  }
  const lines = [...hostsByMessage].map(([message, hosts]) =>
    hosts.length ? `${listSome(hosts, HOSTS_NAMED)}: ${message}` : message,
  );
  // A stall would end the workflow, and with it the timer that another host is waiting on.
  const recheckMs = sorted.find((each) => each.recheckMs)?.recheckMs;
  const remedy = recheckMs && worst.remedy === 'stall' ? 'wait' : worst.remedy;
  return { remedy, reason: worst.reason, message: listSome(lines, 20, '\n'), recheckMs };
}

/** Where each stage stands. */
export interface Stages {
  failed: boolean;
  conditions: { type: Stage; status: 'True' | 'False'; reason: string; message: string }[];
}

const DONE: Record<Stage, string> = { DaemonSetReady: 'DaemonSet reconciled', BMHReady: 'BareMetalHosts reconciled' };

/** In ViNO's words, which its users' scripts match. */
export function stagesOf(obstacles: readonly VinoObstacle[]): Stages {
  const hasFailed = (some: readonly VinoObstacle[]): boolean => some.some(({ remedy }) => remedy !== 'wait');
  const conditions = (['DaemonSetReady', 'BMHReady'] as const).map((type): Stages['conditions'][number] => {
    const own = obstacles.filter(({ stage }) => stage === type || stage === 'spec');
    // No VM is published before its builder is ready.
    const obstacle = combine(type === 'BMHReady' && own.length === 0 ? obstacles : own);
    if (!obstacle) return { type, status: 'True', reason: 'ReconciliationSucceeded', message: DONE[type] };
    return {
      type,
      status: 'False',
      reason: hasFailed(own) ? 'ReconciliationFailed' : 'Progressing',
      message: obstacle.message,
    };
  });
  return { failed: hasFailed(obstacles), conditions };
}
