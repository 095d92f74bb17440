import { backoffMs } from '../../domain/resource/backoff.js';

const COALESCE_MS = 5;
const BACKOFF = { firstMs: 250, longestMs: 10_000 };

interface Entry<T> {
  item: T;
  failures: number;
}

export interface QueueOptions<T> {
  handle: (key: string, item: T) => Promise<void>;
  merge: (queued: T, added: T) => T;
  onError: (key: string, error: unknown) => void;
  concurrency: number;
}

/** Folds a burst of events for one key into one call, never handles a key twice at once, and retries what fails. */
export class WorkQueue<T> {
  private readonly queued = new Map<string, Entry<T>>();
  private readonly active = new Set<string>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly options: QueueOptions<T>) {}

  add(key: string, item: T, failures = 0): void {
    const queued = this.queued.get(key);
    this.queued.set(key, { item: queued ? this.options.merge(queued.item, item) : item, failures });
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.drain();
    }, COALESCE_MS);
  }

  private drain(): void {
    for (const [key, entry] of this.queued) {
      if (this.active.size >= this.options.concurrency) return;
      if (!this.active.has(key)) void this.handle(key, entry);
    }
  }

  private async handle(key: string, { item, failures }: Entry<T>): Promise<void> {
    this.queued.delete(key);
    this.active.add(key);
    try {
      await this.options.handle(key, item);
    } catch (error) {
      this.options.onError(key, error);
      setTimeout(() => this.add(key, item, failures + 1), backoffMs(failures + 1, BACKOFF)).unref();
    }
    this.active.delete(key);
    this.drain();
  }
}
