import fc from 'fast-check';
import { canonicalAddress, machineAddresses } from '../../domain/machine/addresses.js';
import { instanceSchema } from '../../domain/machine/instance.js';
import { describeWithSharedData, readShared } from '../support/shared-data.js';

const read = (reply) => {
  const { addresses, unreadable } = machineAddresses(instanceSchema.parse(reply), 'cloud-0');
  return { listed: addresses.map(({ type, address }) => `${type} ${address}`), unreadable };
};
const instance = (fields) => ({ InstanceId: 'i-1', RegionId: 'cn-beijing', Status: 'Running', ...fields });
const privateSet = (...addresses) => ({ PrivateIpSet: addresses.map((PrivateIpAddress) => ({ PrivateIpAddress })) });

test.each([
  ['0000:0000:0000:0000:0000:0000:ac10:0102', '::ac10:102'],
  ['::172.16.1.2', '::ac10:102'],
  ['2408:4005:0000:0:0:0:0:00AB', '2408:4005::ab'],
  ['2001:db8:0:0:1:0:0:1', '2001:db8::1:0:0:1'],
  ['2001:db8:0:1:1:1:1:1', '2001:db8:0:1:1:1:1:1'],
  ['::ffff:10.0.0.1', '10.0.0.1'],
  ['010.0.0.1', undefined],
  ['::ffff:010.0.0.1', undefined],
  ['10.1', undefined],
  ['fe80::1%eth0', undefined],
  [' 10.0.0.1', undefined],
  [' 2001:db8::1', undefined],
])('%j is written as %j', (text, expected) => expect(canonicalAddress(text)).toBe(expected));

test('IPv6 is written as the URL standard writes it', () => {
  const groups = fc.array(fc.oneof(fc.constant(0), fc.integer({ min: 1, max: 0xfffe })), {
    minLength: 8,
    maxLength: 8,
  });
  const property = fc.property(groups, (parts) => {
    const text = parts.map((part) => part.toString(16).padStart(4, '0')).join(':');
    expect(`[${canonicalAddress(text)}]`).toBe(new URL(`http://[${text}]`).hostname);
  });
  fc.assert(property, { seed: 5952, numRuns: 500 });
});

test('the primary interface comes first, an elastic address is external, and nothing is listed twice', () => {
  const NetworkInterface = [
    { Type: 'Secondary', PrimaryIpAddress: '10.0.1.9' },
    {
      Type: 'Primary',
      PrivateIpSets: privateSet('10.0.0.5', '', '10.0.0.6', '10.0.0.5'),
      Ipv6Sets: { Ipv6Set: [{ Ipv6Address: '2001:DB8::0005' }] },
    },
  ];
  const outside = { PublicIpAddress: { IpAddress: ['203.0.113.1'] }, EipAddress: { IpAddress: '203.0.113.2' } };
  expect(read(instance({ NetworkInterfaces: { NetworkInterface }, ...outside })).listed).toEqual([
    'InternalIP 2001:db8::5',
    'InternalIP 10.0.0.5',
    'InternalIP 10.0.0.6',
    'InternalIP 10.0.1.9',
    'ExternalIP 203.0.113.1',
    'ExternalIP 203.0.113.2',
    'InternalDNS cloud-0',
  ]);
});

test.each([[undefined], [{ NetworkInterface: [{ Type: 'Primary' }] }]])(
  'the VPC address stands in for %j',
  (NetworkInterfaces) => {
    const VpcAttributes = { PrivateIpAddress: { IpAddress: ['10.0.0.7'] } };
    expect(read(instance({ NetworkInterfaces, VpcAttributes })).listed).toEqual([
      'InternalIP 10.0.0.7',
      'InternalDNS cloud-0',
    ]);
  },
);

describeWithSharedData('published replies', () => {
  const instancesIn = (name) =>
    JSON.parse(readShared('machine', 'ecs', `DescribeInstances-${name}.json`)).Instances.Instance;

  test('every instance gets its VPC address, and those few that have more get the rest', () => {
    const more = {
      'i-74f3fb9563685d418fa8': ['ExternalIP 203.0.113.10'],
      'i-12954e02b06acf6cdcff': ['ExternalIP 203.0.113.11'],
      'i-3780e2289c8d10529f36': ['InternalIP 172.16.181.125'],
      'i-edfac3cf3a503bd478d9': ['InternalIP 172.16.181.124', 'InternalIP 172.16.181.139'],
    };
    const replies = ['hangzhou-24', 'beijing-2', 'empty'].flatMap(instancesIn);
    expect(replies).toHaveLength(26);
    for (const reply of replies) {
      const first = `InternalIP ${reply.VpcAttributes.PrivateIpAddress.IpAddress[0]}`;
      expect(read(reply)).toEqual({
        listed: [first, ...(more[reply.InstanceId] ?? []), 'InternalDNS cloud-0'],
        unreadable: [],
      });
    }
  });

  test('the masked addresses of the documentation’s sample are reported', () => {
    expect(read(instancesIn('doc-sample')[0])).toEqual({
      listed: ['InternalDNS cloud-0'],
      unreadable: ['172.17.**.**', '121.40.**.**', '42.112.**.**'],
    });
  });
});
