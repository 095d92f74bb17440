import { DEFAULT_MAC_PREFIX, isMulticast, macNumber } from './macs.js';
import type { Range } from './pool.js';
import {
  addressNumber,
  addressText,
  contains,
  describeRange,
  isIpv6,
  overlap,
  rangeSpan,
  type Span,
  strideOf,
  subnetSpan,
} from './spans.js';

const DEFAULT_BIT_STEP = 4;
const MOST_BLOCKS = 4096n;

/** What a Vino says about one network's addresses. */
export interface NetworkSettings {
  subnet: string;
  staticRange: Range;
  dhcpRange?: Range;
  bitStep?: number;
  macPrefix?: string;
}

/** Settings that have been checked, with their numbers. */
export interface IpamNetwork {
  subnet: string;
  subnetSpan: Span;
  staticRange: Range;
  staticSpan: Span;
  dhcp?: { span: Span; blockSize: bigint };
  firstMac: number;
}

export interface NetworkFault {
  setting: 'subnet' | 'bitStep' | 'macPrefix' | `${'static' | 'dhcp'}.${keyof Range}`;
  message: string;
}

export function readNetwork(settings: NetworkSettings): IpamNetwork | NetworkFault[] {
  const { subnet, staticRange, dhcpRange, bitStep = 0, macPrefix } = settings;
  const faults: NetworkFault[] = [];
  const fault = (setting: NetworkFault['setting'], message: string): undefined =>
    void faults.push({ setting, message });

  const span = subnetSpan(subnet);
  if (!span) fault('subnet', 'must be a subnet, such as 192.168.2.0/24');

  function readRange(kind: 'static' | 'dhcp', range: Range): Span | undefined {
    for (const bound of ['start', 'stop'] as const) {
      if (addressNumber(range[bound]) !== undefined) continue;
      fault(`${kind}.${bound}`, `IP address ${range[bound]} is invalid; give an address in the subnet`);
    }
    const bounds = rangeSpan(range);
    if (!bounds || !span) return undefined;
    const invalid = `${describeRange(range)} is invalid`;
    if (isIpv6(bounds.first) !== isIpv6(bounds.last))
      return fault(`${kind}.stop`, `${invalid}: it mixes IPv4 and IPv6`);
    if (bounds.last < bounds.first) return fault(`${kind}.stop`, `${invalid}: it stops before it starts`);
    if (!contains(span, bounds.first)) return fault(`${kind}.start`, `${invalid}: it starts outside ${subnet}`);
    const mayLeave = kind === 'static' && strideOf(bounds) > 1n;
    if (!mayLeave && !contains(span, bounds.last))
      return fault(`${kind}.stop`, `${invalid}: it ends outside ${subnet}`);
    return bounds;
  }

  const staticSpan = readRange('static', staticRange);
  const dhcpSpan = dhcpRange && readRange('dhcp', dhcpRange);
  if (dhcpRange && overlap(staticSpan, dhcpSpan)) {
    const overlaps = `${describeRange(dhcpRange)} in subnet ${subnet} overlaps with an existing range`;
    fault('dhcp.start', `${overlaps}; keep it apart from the static range`);
  }

  const stepFits = bitStep >= 0 && bitStep <= 128;
  if (!stepFits) fault('bitStep', 'must be from 0 to 128; a DHCP block has 2^step addresses');
  const dhcp =
    dhcpSpan && stepFits ? { span: dhcpSpan, blockSize: 1n << BigInt(bitStep || DEFAULT_BIT_STEP) } : undefined;
  if (dhcp && blockCount(dhcp) > MOST_BLOCKS) {
    const cuts = `cuts the DHCP range into ${blockCount(dhcp)} blocks`;
    fault('bitStep', `${cuts}, and the limit is ${MOST_BLOCKS}; raise the step or shorten the range`);
  }

  const firstMac = macNumber(macPrefix || DEFAULT_MAC_PREFIX);
  if (firstMac === undefined || isMulticast(firstMac)) {
    fault(
      'macPrefix',
      `MAC address ${macPrefix} is invalid; give six bytes, the first even, such as "02:00:00:01:00:00"`,
    );
  }

  if (!span || !staticSpan || firstMac === undefined || faults.length > 0) return faults;
  return { subnet, subnetSpan: span, staticRange, staticSpan, dhcp, firstMac };
}

type Dhcp = NonNullable<IpamNetwork['dhcp']>;

function blockCount({ span, blockSize }: Dhcp): bigint {
  return (span.last - span.first + 1n) / blockSize;
}

/** Whole blocks only, counted from the start of the range with no alignment. */
export function cutBlocks(dhcp: Dhcp): Range[] {
  return Array.from({ length: Number(blockCount(dhcp)) }, (_, index) => {
    const first = dhcp.span.first + BigInt(index) * dhcp.blockSize;
    return { start: addressText(first), stop: addressText(first + dhcp.blockSize - 1n) };
  });
}
