import { withUpToDate } from '../../domain/fleet/cluster-status.js';
import { UP_TO_DATE, upToDateOf, type Hold } from '../../domain/fleet/hold.js';
import type { Site } from '../../domain/fleet/site.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { digestOf } from '../../domain/resource/names.js';
import { revisionOf } from '../../domain/resource/object.js';
import { messageOf } from '../../domain/resource/problem.js';
import { conditionOf } from '../../domain/resource/status.js';
import { WorkQueue } from '../controller/work-queue.js';
import type { WorkerContext } from './context.js';

/** With more, the notes of a large fleet would crowd out the answers to edits. */
const WRITES_AT_ONCE = 1;

type NoteHold = (cached: Provisioning, site: Site, hold: Hold | undefined) => void;

/**
 * Writes into each cluster's status why its change waits. The end of a wave calls for a write to every later cluster, so
 * these go on in the background, where no permit waits for them.
 */
export function holdNotes({ controller, status, logger }: WorkerContext): NoteHold {
  /** By cluster, the newest note that its status lacks. */
  const due = new Map<string, Parameters<NoteHold>>();
  const queue = new WorkQueue<undefined>({
    async handle(key) {
      const note = due.get(key);
      if (note && controller.isLeading) await write(...note);
      if (due.get(key) === note) due.delete(key);
    },
    merge: () => undefined,
    onError: (resource, error) => logger.warn({ resource, error: messageOf(error) }, 'Cannot say why a change waits'),
    concurrency: WRITES_AT_ONCE,
  });

  async function write(cached: Provisioning, site: Site, hold: Hold | undefined): Promise<void> {
    await status.update(PROVISIONINGS, revisionOf(PROVISIONINGS, cached), (stored) => {
      const isCurrent = digestOf(stored.kubeadm?.change) === digestOf(site.change);
      return isCurrent ? withUpToDate(stored, site, { hold }, Date.now()) : stored;
    });
  }

  return (cached, site, hold) => {
    const isWritten = conditionOf(cached, UP_TO_DATE)?.message === upToDateOf(site, hold).message;
    // A note that is on its way would replace the one that is there.
    if (isWritten && !due.has(site.key)) return;
    due.set(site.key, [cached, site, hold]);
    queue.add(site.key, undefined);
  };
}
