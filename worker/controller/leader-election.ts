import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { LEASES, type Lease } from '../../domain/resource/builtin.js';
import { LEADER_LEASE } from '../../domain/resource/installation.js';
import { messageOf } from '../../domain/resource/problem.js';
import { nap } from './nap.js';

export interface ElectionOptions {
  api: KubeApi;
  logger: Logger;
  namespace: string;
  leaseMs: number;
  /** Settings that the command line should know of, published on the Lease. */
  annotations: Record<string, string>;
}

/** Picks the one worker that signals. Two leaders for a moment do no harm, since a signal only says "look again". */
export class LeaderElection {
  private readonly identity = `${hostname()}_${process.pid}_${randomUUID().slice(0, 8)}`;
  private term: AbortController | undefined;
  private expiry: NodeJS.Timeout | undefined;
  // Clocks differ between workers, so a lease runs out by how long we have seen it unchanged.
  private seen = { version: '', at: 0 };

  constructor(private readonly options: ElectionOptions) {}

  /** Calls `lead` at the start of each term, with a signal that aborts at its end. */
  async run(stop: AbortSignal, lead: (term: AbortSignal) => void): Promise<void> {
    const { logger, leaseMs } = this.options;
    while (!stop.aborted) {
      try {
        if (await this.tryToHold()) this.extendTerm(lead);
        else this.endTerm();
      } catch (error) {
        if (!hasCode(error, 409)) logger.warn({ error: messageOf(error) }, 'Cannot renew or take the lease');
      }
      await nap(leaseMs / 6, stop);
    }
    await this.resign();
  }

  private async tryToHold(): Promise<boolean> {
    const { api, namespace, leaseMs, annotations } = this.options;
    const lease = await api.get(LEASES, { namespace, name: LEADER_LEASE });
    if (lease && this.isHeldByAnother(lease)) return false;

    const now = new Date().toISOString().replace('Z', '000Z');
    const isOurs = lease?.spec?.holderIdentity === this.identity;
    const spec = {
      holderIdentity: this.identity,
      leaseDurationSeconds: Math.ceil(leaseMs / 1000),
      acquireTime: isOurs ? lease.spec?.acquireTime : now,
      renewTime: now,
    };
    if (lease) await api.replace(LEASES, { metadata: { ...lease.metadata, annotations }, spec });
    else await api.create(LEASES, { metadata: { namespace, name: LEADER_LEASE, annotations }, spec });
    return true;
  }

  private isHeldByAnother({ metadata, spec }: Lease): boolean {
    if (!spec?.holderIdentity || spec.holderIdentity === this.identity) return false;
    const version = metadata.resourceVersion ?? '';
    if (version !== this.seen.version) this.seen = { version, at: performance.now() };
    return performance.now() - this.seen.at < (spec.leaseDurationSeconds ?? 0) * 1000;
  }

  private extendTerm(lead: (term: AbortSignal) => void): void {
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => this.endTerm(), this.options.leaseMs);
    if (this.term) return;
    this.term = new AbortController();
    this.options.logger.info({ identity: this.identity }, 'Leading');
    lead(this.term.signal);
  }

  private endTerm(): void {
    clearTimeout(this.expiry);
    if (this.term) this.options.logger.info('No longer leading');
    this.term?.abort();
    this.term = undefined;
  }

  /** Frees the lease, so that the next worker need not wait for it to run out. */
  private async resign(): Promise<void> {
    const { api, namespace, logger } = this.options;
    if (!this.term) return;
    this.endTerm();
    await api
      .update(LEASES, { namespace, name: LEADER_LEASE }, (lease) =>
        lease?.spec?.holderIdentity === this.identity ? { ...lease, spec: {} } : undefined,
      )
      .catch((error: unknown) => logger.warn({ error: messageOf(error) }, 'Cannot free the lease'));
  }
}
