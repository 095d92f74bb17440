import { z } from 'zod';
import { parseIp } from '../network/address.js';
import { parseHostMac, type Mac } from '../network/mac.js';
import { BPA_GROUP } from '../resource/api-group.js';
import type { ConfigMap } from '../resource/builtin.js';

/** Its value is "true" on each ConfigMap of published leases. */
export const LEASES_LABEL = `${BPA_GROUP}/leases`;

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
    const leases = storedHost.safeParse(parseJson(value)).data?.leases ?? [];
    return leases.flatMap(({ address, file }) => (mac && parseIp(address) ? { mac, address, file } : []));
  });
}

export function leasesIn(configMap: ConfigMap): LeasedHost[] {
  const hosts = new Map<Mac, string[]>();
  for (const { mac, address } of storedLeasesIn(configMap)) hosts.set(mac, [...(hosts.get(mac) ?? []), address]);
  return [...hosts].map(([mac, addresses]) => ({ mac, addresses }));
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
