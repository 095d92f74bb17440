import { Allocator } from '../../domain/ipam/allocator.js';
import { readNetwork } from '../../domain/ipam/network.js';
import { netmaskOf } from '../../domain/ipam/spans.js';

const HOLDER = { vino: 'default/lab', host: 'a' };
const range = (text) => text && { start: text.split('-')[0], stop: text.split('-')[1] };
const network = ({ subnet = '10.0.0.0/16', addresses = '10.0.0.1-10.0.0.9', dhcp = undefined, ...rest } = {}) =>
  readNetwork({ subnet, staticRange: range(addresses), dhcpRange: range(dhcp), ...rest });

const pool = (name, spec) => ({
  metadata: { name, resourceVersion: '1', labels: { team: 'x' } },
  spec: { subnet: '10.0.0.0/16', ranges: [], allocatedIPs: [], macPrefix: '', nextMAC: '02:00:00:00:00:00', ...spec },
});

function allocate(allocator, settings, ...keys) {
  allocator.register(network(settings));
  return keys
    .map((key) => allocator.allocateAddress(network(settings), `${key}/lan`, HOLDER))
    .map(({ ip, mac }) => `${ip} ${mac}`);
}

function block(allocator, settings, host) {
  allocator.register(network(settings));
  const { start, stop } = allocator.allocateBlock(network(settings), { ...HOLDER, host });
  return `${start}-${stop}`;
}

let allocator;
beforeEach(() => void (allocator = new Allocator([], 'vino-system')));

test('an owner keeps its address when the range moves, and asking again changes nothing', () => {
  const first = allocate(allocator, {}, 'x');
  expect(allocate(allocator, { addresses: '10.0.1.1-10.0.1.9' }, 'x', 'y')).toEqual([
    ...first,
    '10.0.1.1 02:00:00:00:00:01',
  ]);
  const reread = new Allocator(allocator.changedPools(), 'vino-system');
  allocate(reread, {}, 'x', 'y');
  expect(reread.changedPools()).toEqual([]);
});

test('a released address is the next one given out, but its MAC is not', () => {
  allocate(allocator, {}, 'x', 'y');
  allocator.release([allocator.findAddress(network(), 'x/lan')]);
  expect(allocate(allocator, {}, 'z')).toEqual(['10.0.0.1 02:00:00:00:00:02']);
});

test('a host that cannot have all of its addresses takes none', () => {
  const small = { addresses: '10.0.0.1-10.0.0.2', dhcp: '10.0.1.0-10.0.1.31' };
  allocator.register(network(small));
  const before = structuredClone(allocator.changedPools());
  const failure = allocator.allOrNothing(() => [
    block(allocator, small, 'a'),
    allocate(allocator, small, 'x', 'y', 'z'),
  ]);
  expect(failure.message).toContain('IPAM range [10.0.0.1,10.0.0.2] in subnet 10.0.0.0/16 is exhausted');
  expect(allocator.changedPools()).toEqual(before);
  expect(allocate(allocator, small, 'z')).toEqual(['10.0.0.1 02:00:00:00:00:00']);
});

test('a MAC held in another pool is skipped, however it is spelled', () => {
  const other = pool('other', {
    subnet: '10.9.0.0/16',
    allocatedIPs: [{ ip: '10.9.0.1', mac: '02-00-00-00-00-0A', allocatedTo: 'o' }],
  });
  expect(allocate(new Allocator([other], ''), { macPrefix: '02:00:00:00:00:0A' }, 'x')).toEqual([
    '10.0.0.1 02:00:00:00:00:0b',
  ]);
});

test('the MAC counter stops before it turns multicast, and its prefix never changes', () => {
  expect(() => allocate(allocator, { macPrefix: 'fe:ff:ff:ff:ff:ff' }, 'x', 'y')).toThrow('are used up');
  expect(() => allocate(allocator, {}, 'x')).toThrow('Cannot change immutable field `macPrefix`');
});

test('IPv6 counts in 128 bits, or in whole /64s if both bounds are whole', () => {
  const addresses = (settings) => allocate(allocator, settings, 'x', 'y').map((line) => line.split(' ')[0]);
  expect(addresses({ subnet: 'FD00:1::/64', addresses: 'FD00:1::ffff-fd00:1::1:5' })).toEqual([
    'fd00:1::ffff',
    'fd00:1::1:0',
  ]);
  expect(addresses({ subnet: '2001:db8::/64', addresses: '2001:db8::-2001:db8:0:9::' })).toEqual([
    '2001:db8::',
    '2001:db8:0:1::',
  ]);
  const withDhcp = { subnet: 'fd00:2::/64', addresses: 'fd00:2::1-fd00:2::9', dhcp: 'fd00:2::100-fd00:2::1ff' };
  expect(block(allocator, withDhcp, 'a')).toBe('fd00:2::100-fd00:2::10f');
  expect(netmaskOf(network(withDhcp).subnetSpan)).toBe('ffff:ffff:ffff:ffff::');
  expect(allocator.changedPools()[0].metadata.name).toBe('ippool-fd00-1---64');
});

test.each([
  ['a bound that is no address', { addresses: '10.0.0.1-' }, 'static.stop', 'IP address  is invalid'],
  ['a start outside the subnet', { addresses: '9.0.0.1-10.0.0.9' }, 'static.start', 'starts outside'],
  ['a stop outside the subnet', { addresses: '10.0.0.1-10.1.0.0' }, 'static.stop', 'ends outside'],
  ['mixed families', { addresses: '10.0.0.1-fd00::1' }, 'static.stop', 'mixes IPv4 and IPv6'],
  [
    'bounds reversed within a /64',
    { subnet: 'fd00::/64', addresses: 'fd00::9-fd00::1' },
    'static.stop',
    'IPAM range [fd00::9,fd00::1] is invalid',
  ],
  ['DHCP over the static range', { dhcp: '10.0.0.9-10.0.0.99' }, 'dhcp.start', 'overlaps with an existing range'],
  ['a multicast prefix', { macPrefix: '01:00:5e:00:00:00' }, 'macPrefix', 'MAC address 01:00:5e:00:00:00 is invalid'],
  ['a prefix of eight bytes', { macPrefix: '02:00:00:00:00:00:00:00' }, 'macPrefix', 'is invalid'],
  ['a negative step', { bitStep: -1 }, 'bitStep', 'from 0 to 128'],
  ['too many blocks', { bitStep: 1, dhcp: '10.0.1.0-10.0.33.1' }, 'bitStep', '4097 blocks'],
])('%s is refused', (_name, settings, setting, message) => {
  expect(network(settings)).toEqual([{ setting, message: expect.stringContaining(message) }]);
});

test('a pool is found by its network under any name or spelling, and keeps its metadata', () => {
  const reread = new Allocator([pool('by-hand', { subnet: '10.0.2.0/16' })], '');
  allocate(reread, {}, 'x');
  expect(reread.changedPools()).toMatchObject([
    { metadata: { name: 'by-hand', labels: { team: 'x' } }, spec: { subnet: '10.0.2.0/16' } },
  ]);
});

test('addresses and blocks that an overlapping pool holds are passed over', () => {
  const allocatedIPs = ['10.0.0.1', '10.0.1.5'].map((ip, i) => ({ ip, mac: `06:00:00:00:00:0${i}`, allocatedTo: ip }));
  const wider = pool('wider', {
    subnet: '10.0.0.0/8',
    allocatedIPs,
    allocatedRanges: [{ ...range('10.0.0.2-10.0.0.5'), allocatedTo: 'o' }],
  });
  const reread = new Allocator([wider], '');
  expect(allocate(reread, {}, 'x')).toEqual(['10.0.0.6 02:00:00:00:00:00']);
  expect(block(reread, { dhcp: '10.0.1.0-10.0.1.99' }, 'a')).toBe('10.0.1.16-10.0.1.31');
});

test('DHCP blocks grow with the stop, are cut again while none is held, and otherwise stay', () => {
  expect(block(allocator, { dhcp: '10.0.1.3-10.0.1.30' }, 'a')).toBe('10.0.1.3-10.0.1.18');
  expect(() => block(allocator, { dhcp: '10.0.1.3-10.0.1.30' }, 'b')).toThrow('No free ranges available for host b');
  expect(block(allocator, { dhcp: '10.0.1.3-10.0.1.40' }, 'b')).toBe('10.0.1.19-10.0.1.34');
  expect(() => block(allocator, { dhcp: '10.0.1.3-10.0.1.40', bitStep: 3 }, 'a')).toThrow(
    'cannot change while hosts hold blocks',
  );
  allocator.release(allocator.holdingsOf(HOLDER.vino).map(({ entry }) => entry));
  expect(block(allocator, { dhcp: '10.0.2.0-10.0.2.40', bitStep: 3 }, 'a')).toBe('10.0.2.0-10.0.2.7');
});

test('two Vinos whose joined names are the same never share an address', () => {
  allocate(allocator, {}, 'x');
  expect(() => allocator.allocateAddress(network(), 'x/lan', { vino: 'default/other', host: 'a' })).toThrow(
    'Vino default/lab',
  );
});
