import { namespaced } from '../resource/builtin.js';
import type { KubeObject } from '../resource/object.js';
import { z } from '../resource/zod.js';

export const AIRSHIP_API_VERSION = 'airship.airshipit.org/v1';

const range = z.strictObject({ start: z.string(), stop: z.string() });

export const poolSpec = z.strictObject({
  subnet: z.string(),
  ranges: z.array(range).describe('The static ranges that Vinos have registered.'),
  allocatedIPs: z.array(z.strictObject({ ip: z.string(), mac: z.string(), allocatedTo: z.string() })),
  allocatedRanges: z
    .array(range.extend({ allocatedTo: z.string() }))
    .optional()
    .describe('The DHCP blocks. A free one is allocated to "".'),
  macPrefix: z.string().describe('The first MAC of this pool.'),
  nextMAC: z.string().describe('The next MAC to give out. It never goes back.'),
});

export type Range = z.output<typeof range>;
export type PoolSpec = z.output<typeof poolSpec>;
export type Allocation = PoolSpec['allocatedIPs'][number];
export type Block = NonNullable<PoolSpec['allocatedRanges']>[number];

export interface IpPool extends KubeObject {
  spec: PoolSpec;
}

export const IP_POOLS = namespaced<IpPool>(AIRSHIP_API_VERSION, 'IPPool', 'ippools');

export function poolName(subnet: string): string {
  return `ippool-${subnet.toLowerCase().replace(/[.:/]/g, '-')}`;
}
