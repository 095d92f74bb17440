import { liveLeases } from './parse.js';
import type { StoredLease } from './published.js';
import type { DhcpLease, LeaseJournal } from './record.js';

/** How long a lease may be missing from its file, as it is while dnsmasq truncates the file and writes it again. */
export const MISSING_GRACE_MS = 10_000;

/** The leases of one file over time. What the file ends is dropped at once; what it only lacks, after a while. */
export class LeaseTracker {
  private current: DhcpLease[];
  private missingSince = new Map<string, number>();

  /** Starts from what an earlier leader published, which has an order but no times. */
  constructor(published: StoredLease[] = []) {
    this.current = published.map(({ mac, address }, index) => ({
      mac,
      address,
      endsAt: Infinity,
      recency: -1 - index,
    }));
  }

  get leases(): readonly DhcpLease[] {
    return this.current;
  }

  /** Tells whether anything changed. A file that cannot be read, given as nothing, ends no lease. */
  update(journal: Pick<LeaseJournal, 'byAddress'> | undefined, now: number): boolean {
    const earlier = this.missingSince;
    this.missingSince = new Map();
    if (!journal) return false;

    const next = liveLeases(journal, now);
    for (const lease of this.current) {
      if (journal.byAddress.has(lease.address) || lease.endsAt <= now) continue;
      const since = earlier.get(lease.address) ?? now;
      if (now - since >= MISSING_GRACE_MS) continue;
      this.missingSince.set(lease.address, since);
      next.push(lease);
    }
    const changed = next.length !== this.current.length || next.some((lease, index) => lease !== this.current[index]);
    this.current = next;
    return changed;
  }
}
