import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { Watch } from '../../adapters/kubernetes/watch.js';
import { ROLLOUTS } from '../../domain/fleet/rollout.js';
import { definitionOf } from '../../domain/kinds.js';
import { keyOf, type KubeObject, type ResourceRef } from '../../domain/resource/object.js';
import { goesOnByItself } from '../../domain/resource/status.js';
import type { Session } from './session.js';
import { reportOf, type ResourceReport } from './status.js';

export interface WaitOptions {
  /** Called at the start and after each change. A resource that is gone has no report. */
  onProgress?: (reports: ResourceReport[]) => void;
  /** Ends the wait with an error. The work goes on. */
  signal?: AbortSignal;
}

const WATCH_TIMEOUT_MS = 60_000;
const LOOK_AGAIN_MS = 500;
const LOOKS_WITHOUT_TEMPORAL = 6;

/** Resolves when all are Ready or gone, or when one has stalled. A cluster whose change is held is Ready. */
export async function waitForResources(
  session: Session,
  resources: ResourceRef[],
  options: WaitOptions = {},
): Promise<ResourceReport[]> {
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);
  const watches = new Map<string, Watch<KubeObject>>();
  const watchOf = ({ kind, namespace }: ResourceRef): Watch<KubeObject> => {
    const key = keyOf({ namespace, name: kind });
    const watch = watches.get(key) ?? new Watch(session.api, definitionOf(kind).type, { namespace });
    watches.set(key, watch);
    return watch;
  };
  const current = (): ResourceReport[] =>
    resources.flatMap((ref) => {
      const resource = watchOf(ref).get(ref);
      return resource ? reportOf({ type: watchOf(ref).type, resource }) : [];
    });

  let changes = 0;
  let announce = (): void => undefined;
  const nextChange = (): Promise<void> => new Promise((resolve) => (announce = resolve));
  signal.addEventListener('abort', () => announce());
  for (const watch of new Set(resources.map(watchOf))) {
    watch.onChange(() => {
      changes++;
      announce();
    });
    void watch.run({
      signal,
      timeoutMs: WATCH_TIMEOUT_MS,
      onError: (error) => hasCode(error, 401, 403, 404) && done.abort(error),
    });
  }

  try {
    await Promise.race([Promise.all([...watches.values()].map(({ synced }) => synced)), whenAborted(signal)]);
    for (let quietLooks = 0; ;) {
      signal.throwIfAborted();
      const [reports, seen] = [current(), changes];
      options.onProgress?.(reports);
      const deciding = decidingReports(reports);
      if (!deciding) await nextChange();
      else {
        // A status may be about to change for a signal that is on its way, so the workflows must have ended too.
        await sleep(LOOK_AGAIN_MS);
        const atRest =
          deciding.some(goesOnByItself) ||
          ((await areAtRest(
            session,
            deciding.filter((report) => !isStanding(report)),
          )) ??
            quietLooks >= LOOKS_WITHOUT_TEMPORAL);
        if (atRest && seen === changes) return reports;
      }
      quietLooks = seen === changes ? quietLooks + 1 : 0;
    }
  } finally {
    done.abort();
  }
}

function whenAborted(signal: AbortSignal): Promise<unknown> {
  return signal.aborted ? Promise.resolve() : new Promise((resolve) => signal.addEventListener('abort', resolve));
}

function decidingReports(reports: ResourceReport[]): ResourceReport[] | undefined {
  const stalled = reports.filter(({ phase }) => phase === 'Stalled');
  if (stalled.length) return stalled;
  return reports.every((report) => report.phase === 'Ready' || isStanding(report)) ? reports : undefined;
}

/** A Rollout is at work for days. A wait needs only that it has taken up its spec. */
function isStanding({ kind, reason }: ResourceReport): boolean {
  return kind === ROLLOUTS.kind && reason !== 'Pending';
}

const withoutTemporal = new WeakSet<Session>();

/** Nothing if Temporal cannot be asked. */
async function areAtRest(session: Session, resources: ResourceRef[]): Promise<boolean | undefined> {
  if (resources.length === 0) return true;
  if (withoutTemporal.has(session)) return undefined;
  try {
    const workflows = await session.workflows();
    return !(await mapConcurrently(8, resources, (ref) => workflows.isRunning(ref))).includes(true);
  } catch {
    withoutTemporal.add(session);
    return undefined;
  }
}
