import type { ResourceRevision } from '../../domain/resource/object.js';
import { withUpdates, type HostUpdate } from '../../domain/software/host-status.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import type { StatusWriter } from '../status/status-writer.js';

interface Batch {
  reports: HostUpdate[];
  isOpen: boolean;
  written: Promise<unknown>;
}

/** All hosts of a Software share one status. Reports that come during a write go together into the next. */
export class HostStatusBatcher {
  private readonly newest = new Map<string, Batch>();

  constructor(private readonly status: StatusWriter) {}

  /** Resolves once the report is stored. */
  async add(software: ResourceRevision, report: HostUpdate): Promise<void> {
    const newest = this.newest.get(software.uid);
    const batch = newest?.isOpen ? newest : this.open(software, newest);
    batch.reports.push(report);
    await batch.written;
  }

  private open(software: ResourceRevision, previous: Batch | undefined): Batch {
    const write = async (): Promise<void> => {
      batch.isOpen = false;
      try {
        await this.status.update(SOFTWARES, software, (status) => withUpdates(status, batch.reports, new Date()));
      } finally {
        if (this.newest.get(software.uid) === batch) this.newest.delete(software.uid);
      }
    };
    const batch: Batch = { reports: [], isOpen: true, written: Promise.resolve(previous?.written).then(write, write) };
    this.newest.set(software.uid, batch);
    return batch;
  }
}
