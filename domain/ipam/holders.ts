import { z } from '../resource/zod.js';
import { parseRecord } from './annotation-record.js';
import type { Allocation, Block, IpPool } from './pool.js';

/**
 * An owner key does not say which Vino or host it is for, and a Node can vanish along with its marks. So a pool
 * notes who holds each entry, and the note is saved in the same write as the entry.
 */
const HOLDERS_ANNOTATION = 'vino.airshipit.org/holders';

export interface Holder {
  /** As `namespace/name`. */
  vino: string;
  host: string;
}

export type Entry = Allocation | Block;

const idsByVinoAndHost = z.record(z.string(), z.record(z.string(), z.array(z.string())));

function idOf(entry: Entry): string {
  return 'ip' in entry ? entry.ip : `${entry.start}+`;
}

export function entriesOf({ spec }: IpPool): Entry[] {
  return [...spec.allocatedIPs, ...(spec.allocatedRanges ?? []).filter((block) => block.allocatedTo)];
}

export function readHolders(pool: IpPool): [Entry, Holder][] {
  const byId = new Map<string, Holder>();
  const record = parseRecord(pool, HOLDERS_ANNOTATION, idsByVinoAndHost) ?? {};
  for (const [vino, hosts] of Object.entries(record)) {
    for (const [host, ids] of Object.entries(hosts)) for (const id of ids) byId.set(id, { vino, host });
  }
  return entriesOf(pool).flatMap((entry) => {
    const holder = byId.get(idOf(entry));
    return holder ? [[entry, holder]] : [];
  });
}

export function withHolders(pool: IpPool, holders: ReadonlyMap<Entry, Holder>): IpPool {
  const vinos = new Map<string, Map<string, string[]>>();
  for (const entry of entriesOf(pool)) {
    const holder = holders.get(entry);
    if (!holder) continue;
    const hosts = vinos.get(holder.vino) ?? new Map<string, string[]>();
    vinos.set(holder.vino, hosts.set(holder.host, [...(hosts.get(holder.host) ?? []), idOf(entry)]));
  }
  const annotations = { ...pool.metadata.annotations };
  const record = Object.fromEntries([...vinos].map(([vino, hosts]) => [vino, Object.fromEntries(hosts)]));
  if (vinos.size > 0) annotations[HOLDERS_ANNOTATION] = JSON.stringify(record);
  else delete annotations[HOLDERS_ANNOTATION];
  return { ...pool, metadata: { ...pool.metadata, annotations } };
}
