import { withCondition, withState, type State } from '../resource/status.js';
import type { Stages } from './outcome.js';
import type { VinoStatus } from './schema.js';

const STALL_RECHECK_MS = 5 * 60_000;

/**
 * The kstatus conditions carry our reason codes. `Ready` and the two stages keep ViNO's three reasons.
 * Without `stages`, those of an earlier generation are dropped.
 */
export function withVinoState(
  stored: VinoStatus,
  state: State,
  stages: Stages | undefined,
  generation: number,
  now: Date,
): VinoStatus {
  const current = (stored.conditions ?? []).filter(
    (condition) => stages ?? (condition.observedGeneration === generation || condition.type === 'Ready'),
  );
  const status = withState({ ...stored, conditions: current }, state, generation, now);

  const failed = stages?.failed ?? state.reason !== 'Progressing';
  const unready = {
    status: 'False',
    reason: failed ? 'ReconciliationFailed' : 'Progressing',
    message: state.message,
  } as const;
  const succeeded = { status: 'True', reason: 'ReconciliationSucceeded', message: 'Reconciliation succeeded' } as const;
  const ready = { type: 'Ready', ...(state.phase === 'Ready' ? succeeded : unready) };
  const conditions = [ready, ...(stages?.conditions ?? [])].reduce(
    (all, condition) => withCondition(all, { ...condition, observedGeneration: generation }, now),
    status.conditions,
  );
  return { ...status, conditions, nextCheckAt: nextCheck(stored, state, now) };
}

/** Not every cause of a stall can be watched: an admission rule, say. A faulty spec can only be edited. */
function nextCheck({ nextCheckAt }: VinoStatus, { phase, reason }: State, now: Date): string | undefined {
  if (phase !== 'Stalled' || reason === 'InvalidSpec') return undefined;
  return Date.parse(nextCheckAt ?? '') > now.getTime()
    ? nextCheckAt
    : new Date(now.getTime() + STALL_RECHECK_MS).toISOString();
}
