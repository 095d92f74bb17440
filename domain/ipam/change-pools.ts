import { Allocator } from './allocator.js';
import { entriesOf } from './holders.js';
import { DEFAULT_MAC_PREFIX, macNumber } from './macs.js';
import type { IpPool } from './pool.js';
import { overlap, subnetSpan } from './spans.js';

const FENCE_ANNOTATION = 'vino.airshipit.org/fence';

/** More MACs than a namespace's pools can hold: counters further apart cannot reach the same one in one save. */
const MAC_REACH = 2 ** 20;

export interface PoolStore {
  namespace: string;
  list: () => Promise<IpPool[]>;
  /** Creates a pool that has no `resourceVersion`, or replaces that very version. Throws if someone came first. */
  save: (pool: IpPool) => Promise<IpPool>;
}

/**
 * Applies `change` to the stored pools. If the store throws, at any point, calling this again is safe.
 *
 * Compare-and-swap guards one object, but no MAC or address may be in two pools. So before anything is given out,
 * every pool that could give out the same is written too, against the version that was read. Of two writers who
 * have not seen each other's work, one then always loses.
 */
export async function changePools<T>(store: PoolStore, change: (allocator: Allocator) => T): Promise<T> {
  for (;;) {
    const stored = new Map((await store.list()).map((pool) => [pool.metadata.name, pool]));
    const allocator = new Allocator([...stored.values()], store.namespace);
    const result = change(allocator);
    const changed = allocator.changedPools();

    // A pool that does not exist cannot be fenced by others, so it first appears empty.
    const created = changed.filter((pool) => !stored.has(pool.metadata.name));
    for (const pool of created) await store.save(emptied(pool));
    if (created.length > 0) continue;

    const giving = changed.filter((pool) => givesOut(pool, stored.get(pool.metadata.name)));
    for (const [name, pool] of stored) {
      // The first pool to be saved is fenced by that save.
      if (name === changed[0]?.metadata.name || !giving.some((giver) => areRivals(giver, pool))) continue;
      stored.set(name, await store.save(fenced(pool)));
    }
    for (const pool of changed) {
      const resourceVersion = stored.get(pool.metadata.name)?.metadata.resourceVersion;
      await store.save({ ...pool, metadata: { ...pool.metadata, resourceVersion } });
    }
    return result;
  }
}

function givesOut(pool: IpPool, stored: IpPool | undefined): boolean {
  const before = new Set((stored ? entriesOf(stored) : []).map((entry) => JSON.stringify(entry)));
  return entriesOf(pool).some((entry) => !before.has(JSON.stringify(entry)));
}

function areRivals(a: IpPool, b: IpPool): boolean {
  const counter = ({ spec }: IpPool): number => macNumber(spec.nextMAC || spec.macPrefix || DEFAULT_MAC_PREFIX) ?? NaN;
  // A range of whole /64s may reach beyond its subnet.
  const bothIpv6 = a.spec.subnet.includes(':') && b.spec.subnet.includes(':');
  return (
    bothIpv6 ||
    Math.abs(counter(a) - counter(b)) < MAC_REACH ||
    overlap(subnetSpan(a.spec.subnet), subnetSpan(b.spec.subnet))
  );
}

function emptied({ metadata: { name, namespace }, spec: { subnet, ranges, macPrefix } }: IpPool): IpPool {
  return { metadata: { name, namespace }, spec: { subnet, ranges, allocatedIPs: [], macPrefix, nextMAC: macPrefix } };
}

/** The API server keeps the version of an object that a write leaves as it was, so the fence must change something. */
function fenced(pool: IpPool): IpPool {
  const annotations = { ...pool.metadata.annotations, [FENCE_ANNOTATION]: pool.metadata.resourceVersion ?? '' };
  return { ...pool, metadata: { ...pool.metadata, annotations } };
}
