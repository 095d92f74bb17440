import { macNumber } from './macs.js';
import type { IpPool } from './pool.js';
import { addressNumber, contains, rangeSpan, strideOf, type Span } from './spans.js';

/** What is given out in any pool: subnets may overlap, and MACs know no subnet. */
export interface Taken {
  addresses: Set<bigint>;
  macs: Set<number>;
  blocks: Span[];
}

export function takenIn(pools: readonly IpPool[]): Taken {
  const allocations = pools.flatMap(({ spec }) => spec.allocatedIPs);
  const blocks = pools.flatMap(({ spec }) => spec.allocatedRanges ?? []).filter((block) => block.allocatedTo);
  return {
    addresses: new Set(allocations.flatMap(({ ip }) => addressNumber(ip) ?? [])),
    macs: new Set(allocations.flatMap(({ mac }) => macNumber(mac) ?? [])),
    blocks: blocks.flatMap((block) => rangeSpan(block) ?? []),
  };
}

export function lowestFree(range: Span, taken: Taken): bigint | undefined {
  const stride = strideOf(range);
  for (let address = range.first; address <= range.last; address += stride) {
    if (taken.addresses.has(address)) continue;
    const block = taken.blocks.find((span) => contains(span, address));
    if (!block) return address;
    address += ((block.last - address) / stride) * stride;
  }
  return undefined;
}
