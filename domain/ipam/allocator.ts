import { digestOf } from '../resource/names.js';
import { Problem, stalled } from '../resource/problem.js';
import { entriesOf, readHolders, withHolders, type Entry, type Holder } from './holders.js';
import { DEFAULT_MAC_PREFIX, isMulticast, macNumber, macText } from './macs.js';
import { cutBlocks, type IpamNetwork } from './network.js';
import { poolName, type Allocation, type Block, type IpPool, type PoolSpec } from './pool.js';
import * as spans from './spans.js';
import { lowestFree, takenIn, type Taken } from './taken.js';

/** The pools of one namespace, as a working copy. Nothing is given out until `changePools` has saved it. */
export class Allocator {
  private readonly copies: IpPool[];
  private readonly holders: Map<Entry, Holder>;
  private taken?: Taken;
  private undo: (() => void)[] = [];

  constructor(
    private readonly stored: readonly IpPool[],
    private readonly namespace: string,
  ) {
    this.copies = stored
      .map((pool) => structuredClone(pool))
      .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    this.holders = new Map(this.copies.flatMap(readHolders));
  }

  /** The pools that are new, or no longer as they were read. */
  changedPools(): IpPool[] {
    const content = ({ spec, metadata }: IpPool): string => digestOf([spec, metadata.annotations ?? {}]);
    const before = new Map(this.stored.map((pool) => [pool.metadata.name, content(pool)]));
    const pools = this.copies.map((pool) => withHolders(pool, this.holders));
    return pools.filter((pool) => content(pool) !== before.get(pool.metadata.name));
  }

  register(network: IpamNetwork): void {
    const { metadata, spec } = this.poolsOf(network)[0] ?? this.create(network);
    if (macNumber(spec.macPrefix || DEFAULT_MAC_PREFIX) !== network.firstMac) {
      const fix = `IPPool ${metadata.name} has "${spec.macPrefix || DEFAULT_MAC_PREFIX}"; use that for ${network.subnet}`;
      throw stalled('PoolMismatch', `Cannot change immutable field \`macPrefix\`: ${fix}.`);
    }
    if (!isRegistered(spec, network)) spec.ranges.push({ ...network.staticRange });
  }

  /** Runs the allocations of one host. If one fails, none of them stays, and the next host can have them. */
  allOrNothing(allocate: () => void): Problem | undefined {
    this.undo = [];
    try {
      allocate();
      return undefined;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      for (const step of this.undo.reverse()) step();
      this.taken = undefined;
      return error;
    }
  }

  findAddress(network: IpamNetwork, key: string): Allocation | undefined {
    return this.find(network, (spec) => spec.allocatedIPs.find((entry) => entry.allocatedTo === key));
  }

  findBlock(network: IpamNetwork, host: string): Block | undefined {
    return this.find(network, (spec) => spec.allocatedRanges?.find((block) => block.allocatedTo === host));
  }

  allocateAddress(network: IpamNetwork, key: string, holder: Holder): Allocation {
    return this.hold(this.findAddress(network, key) ?? this.newAddress(network, key), holder);
  }

  /** Nothing if the network has no DHCP range. */
  allocateBlock(network: IpamNetwork, holder: Holder): Block | undefined {
    if (!network.dhcp) return undefined;
    const blocks = this.cut(network, network.dhcp);
    return this.hold(this.findBlock(network, holder.host) ?? this.freeBlock(blocks, holder.host), holder);
  }

  /** Takes over the entries of a host's VMs that ViNO made, and the host's own entries in the same pools. */
  adopt(holder: Holder, isOfVm: (key: string) => boolean): void {
    for (const pool of this.copies) {
      const unheld = entriesOf(pool).filter((entry) => !this.holders.has(entry));
      if (!unheld.some((entry) => isOfVm(entry.allocatedTo))) continue;
      for (const entry of unheld) {
        if (isOfVm(entry.allocatedTo) || entry.allocatedTo === holder.host) this.holders.set(entry, holder);
      }
    }
  }

  holdingsOf(vino: string): { entry: Entry; host: string }[] {
    return [...this.holders].filter(([, holder]) => holder.vino === vino).map(([entry, { host }]) => ({ entry, host }));
  }

  release(entries: readonly Entry[]): void {
    const released = new Set(entries);
    for (const entry of released) {
      this.holders.delete(entry);
      if ('start' in entry) entry.allocatedTo = '';
    }
    for (const { spec } of this.copies) spec.allocatedIPs = spec.allocatedIPs.filter((entry) => !released.has(entry));
    this.taken = undefined;
  }

  /** ViNO made one pool per spelling of a subnet, so there may be several. The one spelled the same comes first. */
  private poolsOf({ subnet, subnetSpan }: IpamNetwork): IpPool[] {
    const same = (text: string): boolean => text !== subnet && spans.sameSpan(spans.subnetSpan(text), subnetSpan);
    return [
      ...this.copies.filter((pool) => pool.spec.subnet === subnet),
      ...this.copies.filter((pool) => same(pool.spec.subnet)),
    ];
  }

  private find<T>(network: IpamNetwork, pick: (spec: PoolSpec) => T | undefined): T | undefined {
    return this.poolsOf(network)
      .map(({ spec }) => pick(spec))
      .find(Boolean);
  }

  private specOf(network: IpamNetwork): PoolSpec {
    const [pool] = this.poolsOf(network);
    if (!pool) throw stalled('PoolMismatch', `IPAM subnet ${network.subnet} not allocated`);
    return pool.spec;
  }

  private create({ subnet, firstMac }: IpamNetwork): IpPool {
    const name = poolName(subnet);
    const namesake = this.copies.find((pool) => pool.metadata.name === name);
    if (namesake)
      throw stalled('PoolMismatch', `IPPool ${name} is for ${namesake.spec.subnet}, not ${subnet}. Rename it.`);
    const spec = { subnet, ranges: [], allocatedIPs: [], macPrefix: macText(firstMac), nextMAC: macText(firstMac) };
    const pool = { metadata: { name, namespace: this.namespace }, spec };
    this.copies.push(pool);
    return pool;
  }

  private hold<E extends Entry>(entry: E, holder: Holder): E {
    const previous = this.holders.get(entry);
    // A bridge's address and a block go with their host, which one Vino has at a time.
    const goesWithHost = entry.allocatedTo === holder.host;
    if (previous && !goesWithHost && (previous.vino !== holder.vino || previous.host !== holder.host)) {
      const other = `a VM of Vino ${previous.vino} on host ${previous.host}`;
      throw stalled('NameTaken', `${entry.allocatedTo} also names ${other}. Rename the Vino or the node set.`);
    }
    this.holders.set(entry, holder);
    this.undo.push(() => (previous ? this.holders.set(entry, previous) : this.holders.delete(entry)));
    return entry;
  }

  private newAddress(network: IpamNetwork, key: string): Allocation {
    const spec = this.specOf(network);
    const range = `${spans.describeRange(network.staticRange)} in subnet ${network.subnet}`;
    if (!isRegistered(spec, network)) throw stalled('PoolMismatch', `${range} is not allocated`);
    const taken = (this.taken ??= takenIn(this.copies));

    const address = lowestFree(network.staticSpan, taken);
    if (address === undefined) throw stalled('AddressesExhausted', `${range} is exhausted. Widen the static range.`);
    let mac = macNumber(spec.nextMAC || macText(network.firstMac));
    if (mac === undefined)
      throw stalled(
        'PoolMismatch',
        `MAC address ${spec.nextMAC} is invalid. Correct nextMAC in the IPPool of ${network.subnet}.`,
      );
    while (taken.macs.has(mac)) mac++;
    if (isMulticast(mac) || mac >= 2 ** 48) {
      throw stalled(
        'AddressesExhausted',
        `The MACs of ${network.subnet} are used up. Set nextMAC in its IPPool to a free unicast MAC.`,
      );
    }

    const allocation = { ip: spans.addressText(address), mac: macText(mac), allocatedTo: key };
    const { nextMAC } = spec;
    spec.allocatedIPs.push(allocation);
    spec.nextMAC = macText(mac + 1);
    taken.addresses.add(address);
    taken.macs.add(mac);
    this.undo.push(() => Object.assign(spec, { nextMAC }).allocatedIPs.pop());
    return allocation;
  }

  private cut(network: IpamNetwork, dhcp: NonNullable<IpamNetwork['dhcp']>): Block[] {
    const spec = this.specOf(network);
    const before = spec.allocatedRanges;
    const stored = before ?? [];
    const wanted = cutBlocks(dhcp).map((range) => ({ ...range, allocatedTo: '' }));
    const same = (a: Block, b?: Block): boolean =>
      b !== undefined &&
      ((a.start === b.start && a.stop === b.stop) || spans.sameSpan(spans.rangeSpan(a), spans.rangeSpan(b)));
    const onlyGrows = stored.every((block, index) => same(block, wanted[index]));
    if (!onlyGrows && stored.some((block) => block.allocatedTo)) {
      const held = `hosts hold blocks cut from ${stored[0]?.start} to ${stored.at(-1)?.stop}`;
      const fix = 'Restore the start and the step; only the stop may change, and only grow';
      throw stalled('PoolMismatch', `The DHCP range of ${network.subnet} cannot change while ${held}. ${fix}.`);
    }
    spec.allocatedRanges = onlyGrows ? [...stored, ...wanted.slice(stored.length)] : wanted;
    this.undo.push(() => (spec.allocatedRanges = before));
    return spec.allocatedRanges;
  }

  private freeBlock(blocks: Block[], host: string): Block {
    const taken = (this.taken ??= takenIn(this.copies));
    const addresses = [...taken.addresses];
    for (const block of blocks) {
      const span = block.allocatedTo ? undefined : spans.rangeSpan(block);
      if (!span || taken.blocks.some((other) => spans.overlap(span, other))) continue;
      if (addresses.some((address) => spans.contains(span, address))) continue;
      block.allocatedTo = host;
      taken.blocks.push(span);
      this.undo.push(() => (block.allocatedTo = ''));
      return block;
    }
    throw stalled('AddressesExhausted', `No free ranges available for host ${host}. Raise dhcpAllocationStop.`);
  }
}

function isRegistered(spec: PoolSpec, network: IpamNetwork): boolean {
  return spec.ranges.some((range) => spans.sameSpan(spans.rangeSpan(range), network.staticSpan));
}
