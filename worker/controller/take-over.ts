import type { Logger } from 'pino';
import { mapConcurrently } from '../../adapters/concurrently.js';
import type { Run, RunsOfOtherReleases } from '../../adapters/temporal/other-releases.js';
import { nap } from './nap.js';

/** A younger run may be one that no worker has begun yet. */
const LEAST_AGE_MS = 3_000;
const PROBE_EVERY_MS = 10_000;
const BUSY_PAUSE_MS = 1_000;
/** Long enough to cover a change of leader. */
const FAILURES_WINDOW_MS = 5 * 60_000;

/**
 * Has each run of another release end once its worker is gone, and starts a new run in its place. A run whose worker
 * lives is left to finish, so two releases side by side do not end each other's runs.
 */
export async function takeOverRuns(
  others: RunsOfOtherReleases,
  { logger, resyncMs }: { logger: Logger; resyncMs: number },
  term: AbortSignal,
): Promise<void> {
  const probedAt = new Map<string, number>();
  const restarted = new Set<string>();

  async function probe(run: Run): Promise<void> {
    const dueAt = Math.max(run.startTime.getTime() + LEAST_AGE_MS, (probedAt.get(run.runId) ?? 0) + PROBE_EVERY_MS);
    if (Date.now() < dueAt) return;
    await others.probe(run);
    probedAt.set(run.runId, Date.now());
  }

  async function restart(run: Run): Promise<void> {
    if (restarted.has(run.runId)) return;
    if (await others.restart(run)) logger.info({ workflowId: run.workflowId }, 'Took over a run of another release');
    restarted.add(run.runId);
  }

  const isRunning = ({ status }: Run): boolean => status.name === 'RUNNING';
  while (!term.aborted) {
    const runs = await others.list(new Date(Date.now() - FAILURES_WINDOW_MS));
    await mapConcurrently(16, runs, (run) => (isRunning(run) ? probe(run) : restart(run)));
    await nap(runs.some(isRunning) ? BUSY_PAUSE_MS : resyncMs, term);
  }
}
