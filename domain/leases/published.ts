import { parseIp } from '../network/address.js';
import { dashed, parseHostMac, type Mac } from '../network/mac.js';
import { BPA_GROUP } from '../resource/api-group.js';
import type { ConfigMap } from '../resource/builtin.js';
import { parseJson } from '../resource/json.js';
import { shortHash } from '../resource/names.js';
import { z } from '../resource/zod.js';
import { byRecency, type DhcpLease } from './record.js';

/** Its value is "true" on each ConfigMap of published leases. */
export const LEASES_LABEL = `${BPA_GROUP}/leases`;

// A MAC's shard never changes, so no reader sees a host vanish while it moves. Sixteen shards hold this many leases in
// about two thirds of the 1 MiB that each may have.
export const MAX_LIVE_LEASES = 100_000;
const MAX_ADDRESSES_PER_MAC = 16;
const SHARD_PREFIX = 'metalflow-leases-';

export interface LeasedHost {
  mac: Mac;
  /** The most recent lease first. */
  addresses: string[];
}

// The stored format: each key is a MAC with dashes, and each value this JSON. Readers skip what they do not know.
const storedHost = z.object({ leases: z.array(z.looseObject({ address: z.string(), file: z.string().optional() })) });

/** `file` tells which leases to keep while one of several files cannot be read. */
export interface StoredLease {
  mac: Mac;
  address: string;
  file?: string;
}

export function storedLeasesIn({ data }: ConfigMap): StoredLease[] {
  return Object.entries(data ?? {}).flatMap(([key, value]) => {
    const mac = parseHostMac(key);
    const leases = parseJson(storedHost, value)?.leases ?? [];
    return leases.flatMap(({ address, file }) => (mac && parseIp(address) ? { mac, address, file } : []));
  });
}

export function leasesIn(configMap: ConfigMap): LeasedHost[] {
  const hosts = new Map<Mac, string[]>();
  for (const { mac, address } of storedLeasesIn(configMap)) hosts.set(mac, [...(hosts.get(mac) ?? []), address]);
  return [...hosts].map(([mac, addresses]) => ({ mac, addresses: [...new Set(addresses)] }));
}

export function isShardName(name: string): boolean {
  return name.startsWith(SHARD_PREFIX);
}

/** The data of each ConfigMap, by its name. It holds no times, so that a renewal changes nothing. */
export function shardsOf(leasesByFile: Map<string, readonly DhcpLease[]>): Map<string, Record<string, string>> {
  const all = [...leasesByFile].flatMap(([file, leases]) => leases.map((lease) => ({ ...lease, file })));
  if (all.length > MAX_LIVE_LEASES) {
    throw new Error(`the files hold ${all.length} live leases, more than the limit of ${MAX_LIVE_LEASES}`);
  }
  const hosts = new Map<Mac, { address: string; file: string }[]>();
  for (const { mac, address, file } of all.sort(byRecency)) {
    const leases = hosts.get(mac) ?? [];
    if (leases.length < MAX_ADDRESSES_PER_MAC) hosts.set(mac, [...leases, { address, file }]);
  }
  const shards = new Map<string, Record<string, string>>();
  for (const [mac, leases] of hosts) {
    const name = SHARD_PREFIX + shortHash(mac, 1);
    const data = shards.get(name) ?? {};
    // Both servers of a failover pair list a lease, and which of them wrote it last is no news.
    const order = leases.map(({ address }) => address);
    leases.sort((a, b) => order.indexOf(a.address) - order.indexOf(b.address) || a.file.localeCompare(b.file));
    data[dashed(mac)] = JSON.stringify({ leases });
    shards.set(name, data);
  }
  return shards;
}
