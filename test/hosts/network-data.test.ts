import fc from 'fast-check';
import { stringify } from 'yaml';
import { staticAddresses } from '../../domain/hosts/network-data.js';
import { readShared, testWithSharedData } from '../support/shared-data.js';

const [A, B, C] = ['0a', '0b', '0c'].map((last) => `52:54:00:00:00:${last}`);
const nic = (id, mac) => ({ id, type: 'phy', ethernet_mac_address: mac });
const on = (link, address, type = 'ipv4') => ({ link, type, ip_address: address });
const addressesIn = (text) => Object.fromEntries(staticAddresses(text));

describe.each([
  ['JSON', JSON.stringify],
  ['YAML', stringify],
])('as %s', (_format, write) => {
  test.each([
    [
      'two NICs',
      [nic('a', A.toUpperCase()), nic('b', B)],
      [on('b', 'FD00:0::2/64', 'ipv6'), on('a', '192.0.2.1'), on('b', '192.0.2.2/24')],
      { [A]: ['192.0.2.1'], [B]: ['fd00::2', '192.0.2.2'] },
    ],
    [
      'dynamic networks',
      [nic('a', A)],
      ['ipv4_dhcp', 'ipv6_dhcp', 'ipv6_slaac', 'ipv6_dhcpv6-stateful'].map((type) => on('a', '192.0.2.1', type)),
      {},
    ],
    [
      'a VLAN on a bond',
      [
        nic('a', A),
        nic('b', B),
        { id: 'bond', bond_links: ['a', 'b'] },
        { id: 'v', vlan_link: 'bond', vlan_mac_address: C },
      ],
      [on('v', '192.0.2.9'), on('bond', '192.0.2.1')],
      { [A]: ['192.0.2.1', '192.0.2.9'], [B]: ['192.0.2.1', '192.0.2.9'], [C]: ['192.0.2.9'] },
    ],
    [
      'links that rest on each other',
      [
        { ...nic('a', A), vlan_link: 'b' },
        { id: 'b', vlan_link: 'a' },
      ],
      [on('b', '192.0.2.1')],
      { [A]: ['192.0.2.1'] },
    ],
    ['numbers as IDs', [nic(0, A)], [on(0, '192.0.2.1')], { [A]: ['192.0.2.1'] }],
    ['no MAC', [nic('a', null), nic('b', '00:00:00:00:00:00')], [on('a', '192.0.2.1'), on('b', '192.0.2.2')], {}],
    ['no address or no link', [nic('a', A)], [on('a', ''), on('a'), on('<no value>', '<no value>')], {}],
    ['empty lists', null, null, {}],
  ])('%s', (_name, links, networks, expected) => {
    expect(addressesIn(write({ links, networks }))).toEqual(expected);
  });

  test('each NIC gets its own addresses and no others', () => {
    const networks = fc.array(fc.tuple(fc.constantFrom(A, B, C), fc.ipV4(), fc.constantFrom('ipv4', 'ipv4_dhcp')));
    const property = fc.property(networks, (entries) => {
      const data = { links: [A, B, C].map((mac) => nic(mac, mac)), networks: entries.map((entry) => on(...entry)) };
      const found = staticAddresses(write(data));
      for (const mac of [A, B, C]) {
        const own = entries.filter(([link, , type]) => link === mac && type === 'ipv4').map(([, address]) => address);
        expect(found.get(mac) ?? []).toEqual([...new Set(own)]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});

test('a template may leave a MAC of digits unquoted, repeat a key and name any type', () => {
  const text = `\ufeff\r\nlinks:\r\n- id: m\r\n  mtu: 1500\r\n  mtu: 9000\r\n  ethernet_mac_address: 52:54:00:12:34:56\r\nnetworks:\r\n- {link: m, type: bridge, ip_address: 192.0.2.1}`;
  expect(addressesIn(text)).toEqual({ '52:54:00:12:34:56': ['192.0.2.1'] });
  expect(addressesIn('')).toEqual({});
});

testWithSharedData("ViNO's sample output", () => {
  const text = readShared('vino/current/expected-first-vm.networkData.txt');
  expect(addressesIn(text)).toEqual({ '52:54:00:06:00:01': ['192.168.2.11'] });
});

test.each([
  ['links:\n  - id: "hunter2', 'not valid JSON or YAML: line 2'],
  ['links: *hunter2', 'not valid JSON or YAML: line 1'],
  ['hunter2', 'not in the OpenStack format'],
  ['version: 2\nethernets: {hunter2: {}}', 'not in the OpenStack format'],
  ['links: hunter2', 'links has the wrong type'],
  [stringify({ links: [nic('a', A)], networks: [on('a', 'hunter2')] }), 'networks[0].ip_address is not an IP address'],
  [stringify({ links: [nic('a', A)], networks: [on('a', '010.0.0.1')] }), 'ip_address is not an IP address'],
  [
    stringify({ links: [nic('a', 'hunter2')], networks: [on('a', '192.0.2.1')] }),
    'links[0].ethernet_mac_address is not a MAC',
  ],
  [JSON.stringify({ links: Array(4097).fill({}) }), 'links has over 4096 entries'],
])('refusal %# names the cause and quotes nothing', (text, message) => {
  expect(() => staticAddresses(text)).toThrow(message);
  expect(() => staticAddresses(text)).not.toThrow('hunter2');
});
