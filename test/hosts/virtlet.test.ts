import fc from 'fast-check';
import { isVirtletPod, virtletNics } from '../../domain/hosts/virtlet.js';
import { describeWithSharedData, readShared } from '../support/shared-data.js';

const NEW = 'k8s.v1.cni.cncf.io/network-status';
const OLD = 'k8s.v1.cni.cncf.io/networks-status';
const RUNTIME = 'kubernetes.io/target-runtime';
const MAC = '52:54:00:00:00:0a';

const pod = (annotations, phase = 'Running') => ({
  metadata: { name: 'vm', annotations: { [RUNTIME]: 'virtlet.cloud', ...annotations } },
  status: { phase, podIP: '10.244.0.9', podIPs: [{ ip: '10.244.0.9' }, { ip: 'fd00::9' }] },
});
const entry = (...ips) => JSON.stringify([{ mac: MAC, ips }]);
const nic = (...addresses) => [{ mac: MAC, addresses }];

test.each([
  ['the new key', { [NEW]: entry('192.0.2.1') }, nic('192.0.2.1')],
  ['the old key', { [OLD]: entry('192.0.2.2') }, nic('192.0.2.2')],
  ['both keys', { [OLD]: entry('192.0.2.2'), [NEW]: entry('192.0.2.1') }, nic('192.0.2.1')],
  ['an empty list under the new key', { [OLD]: entry('192.0.2.2'), [NEW]: '[]' }, []],
  ['an entry with no address', { [NEW]: entry() }, nic('10.244.0.9', 'fd00::9')],
  ['a prefix length', { [NEW]: entry('192.0.2.1/24') }, nic('192.0.2.1')],
  [
    'bad entries before a good one',
    { [NEW]: `[null, {"mac": 1}, {"ips": ["192.0.2.7"]}, ${entry('192.0.2.1').slice(1)}` },
    nic('192.0.2.1'),
  ],
  [
    'one MAC twice',
    { [NEW]: JSON.stringify([{ mac: MAC }, { mac: MAC.toUpperCase(), ips: ['192.0.2.1'] }]) },
    nic('192.0.2.1'),
  ],
  ['broken JSON', { [NEW]: '[{' }, []],
  ['no annotation', {}, []],
])('%s', (_name, annotations, expected) => {
  expect(virtletNics(pod(annotations))).toEqual(expected);
});

test('only a running VM has NICs', () => {
  const container = pod({ [NEW]: entry('192.0.2.1'), [RUNTIME]: undefined });
  const pending = pod({ [NEW]: entry('192.0.2.1') }, 'Pending');
  expect([container, pending, { metadata: {} }].map(isVirtletPod)).toEqual([false, true, false]);
  expect([container, pending].flatMap(virtletNics)).toEqual([]);
});

test('whatever else the list holds, a good entry keeps its own address', () => {
  const noise = fc.array(fc.oneof(fc.jsonValue(), fc.record({ mac: fc.jsonValue(), ips: fc.jsonValue() })));
  const property = fc.property(noise, noise, (before, after) => {
    const list = JSON.stringify([...before, { mac: MAC, ips: ['192.0.2.1'] }, ...after]);
    expect(virtletNics(pod({ [NEW]: list }))).toEqual(nic('192.0.2.1'));
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

describeWithSharedData('public annotations', () => {
  test.each([
    ['ipv6-host-device.json', { '0a:58:70:d0:c0:27': ['fd02:0:0:1::2ed'] }],
    ['legacy-key-sriov-no-mac.json', {}],
    ['ovn-default-is-second.json', { '0a:58:0a:f4:00:03': ['10.244.0.3'], '0a:58:0a:14:02:05': ['10.20.2.5'] }],
    ['quickstart-macvlan.json', { '86:1d:96:ff:55:0d': ['192.168.1.205'] }],
  ])('%s', (name, expected) => {
    const nics = virtletNics(pod({ [NEW]: readShared('hosts/multus', name) }));
    expect(Object.fromEntries(nics.map(({ mac, addresses }) => [mac, addresses]))).toEqual(expected);
  });
});
