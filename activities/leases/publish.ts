import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { shardsOf, storedLeasesIn } from '../../domain/leases/published.js';
import { LeaseTracker } from '../../domain/leases/tracker.js';
import { shortHash } from '../../domain/resource/names.js';
import { messageOf } from '../../domain/resource/problem.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { LeaseFile, type LeaseFileContent } from './lease-file.js';
import { LeaseStore } from './store.js';

export interface PublishOptions {
  api: KubeApi;
  namespace: string;
  files: readonly string[];
  logger: Logger;
  signal: AbortSignal;
  /** The clock, in milliseconds since 1970. */
  now?: () => number;
  intervalMs?: number;
}

// Files are polled, since change events do not cross network mounts and a lease ends without one.
const INTERVAL_MS = 2000;
const REPAIR_INTERVAL_MS = 60_000;
// A large file that never rests gets a tenth of the worker's time at most.
const REST_PER_WORK = 9;

/** Keeps the live leases of `files` in ConfigMaps until `signal` aborts. It logs its troubles, and never rejects. */
export async function publishLeases(options: PublishOptions): Promise<void> {
  const { signal, intervalMs = INTERVAL_MS } = options;
  const publisher = new LeasePublisher(options);
  while (!signal.aborted) {
    const started = performance.now();
    await publisher.publish();
    const rest = Math.min(REST_PER_WORK * (performance.now() - started), 15 * intervalMs);
    await sleep(Math.max(intervalMs, rest), undefined, { signal }).catch(() => undefined);
  }
}

export class LeasePublisher {
  /** By the ID that each stored lease carries. */
  private readonly files: Map<string, LeaseFile>;
  private readonly trackers = new Map<string, LeaseTracker>();
  private readonly troubles = new Map<string, string>();
  private loaded?: { store: LeaseStore; at: number };

  constructor(private readonly options: PublishOptions) {
    const paths = options.files.map((file) => resolve(file)).sort();
    this.files = new Map(paths.map((path) => [shortHash(path), new LeaseFile(path)]));
  }

  /** One round: read, compare and write. */
  async publish(): Promise<void> {
    const { api, namespace, signal } = this.options;
    const now = (this.options.now ?? Date.now)();
    try {
      const known = this.loaded;
      const needsRepair = known && this.files.size > 0 && Math.abs(now - known.at) >= REPAIR_INTERVAL_MS;
      this.loaded = known && !needsRepair ? known : { store: await LeaseStore.load(api, namespace, signal), at: now };
      const { store } = this.loaded;

      let changed = this.loaded !== known;
      for (const [id, file] of this.files) {
        if (this.trackerOf(id, store).update(await this.read(file), now)) changed = true;
      }
      if (changed)
        await store.save(shardsOf(new Map([...this.trackers].map(([id, { leases }]) => [id, leases]))), signal);
      this.report('Publishing leases');
    } catch (error) {
      this.loaded = undefined;
      if (!signal.aborted)
        this.report('Publishing leases', `Cannot publish leases in ${namespace}: ${messageOf(error)}`);
    }
  }

  private trackerOf(id: string, store: LeaseStore): LeaseTracker {
    const tracker =
      this.trackers.get(id) ??
      new LeaseTracker(store.configMaps.flatMap(storedLeasesIn).filter(({ file }) => file === id));
    this.trackers.set(id, tracker);
    return tracker;
  }

  private async read(file: LeaseFile): Promise<LeaseFileContent | undefined> {
    const task = `Reading ${file.path}`;
    try {
      const content = await file.read();
      this.report(task, content.warnings.join('; '));
      return content;
    } catch (error) {
      this.report(
        task,
        `Cannot read the lease file ${file.path}: ${messageOf(error)}. Its published leases stay as they are.`,
      );
      return undefined;
    }
  }

  /** Logs a trouble once, and its end. */
  private report(task: string, trouble = ''): void {
    if (trouble === (this.troubles.get(task) ?? '')) return;
    this.troubles.set(task, trouble);
    if (trouble) this.options.logger.warn(trouble);
    else this.options.logger.info(`${task} works again.`);
  }
}
