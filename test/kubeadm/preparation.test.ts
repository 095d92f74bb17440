import { configureContainerd, objectionToDump } from '../../domain/kubeadm/containerd.js';
import { driftOf, preparationFiles, sysctlsFor } from '../../domain/kubeadm/preparation.js';
import { closedByUfw } from '../../domain/kubeadm/hosts/ufw.js';
import { World } from './world.js';

const WATCHES = 'fs.inotify.max_user_watches';
const { settings } = new World([]);
const prepared = (sysctls = {}, apiAddress = '192.0.2.250') => {
  const live = { apiAddresses: [apiAddress], modules: ['overlay', 'br_netfilter'], sysctls, unheld: [] };
  return { ...live, files: preparationFiles(live, settings) };
};

describe('drift', () => {
  const target = { settings, apiAddress: '192.0.2.250' };

  test.each([
    [{}, []],
    [{ apiAddresses: [] }, [['/etc/hosts', true]]],
    [{ apiAddresses: ['192.0.2.9', '192.0.2.250'] }, [['/etc/hosts', true]]],
    [{ modules: ['overlay'] }, [['br_netfilter', true]]],
    [{ sysctls: { 'net.ipv4.ip_forward': 0 } }, [['ip_forward', true]]],
    [{ unheld: ['containerd.io'] }, [['hold on containerd.io', false]]],
  ])('in %j is %j', (change, drift) => {
    const found = (extent) => driftOf({ ...prepared(), ...change }, target, extent);
    expect(found('all')).toEqual(drift.map(([what]) => expect.stringContaining(what)));
    expect(found('urgent')).toHaveLength(drift.filter(([, isUrgent]) => isUrgent).length);
  });

  test('raises a low inotify limit, keeps it raised, and never lowers one', () => {
    expect([8192, 524_288, 2_000_000].map((now) => sysctlsFor(prepared({ [WATCHES]: now }))[WATCHES])).toEqual([
      524_288,
      524_288,
      undefined,
    ]);
  });

  test('is repaired first if it harms now, and otherwise after an edit', () => {
    const world = World.running(['m1', 'w1']);
    world.host('w1').live = { ...prepared(), unheld: ['kubelet'] };
    world.add('w2');
    expect(world.summaries().at(-1)).toBe('Set the hold on kubelet on w1');
    world.host('w1').live.apiAddresses = [];
    expect(world.summaries()).toEqual([expect.stringMatching(/^Set .* in \/etc\/hosts on w1$/)]);
  });

  test('is not seen in a host that is on its way to other settings', () => {
    const world = World.running(['m1'], { virtualIP: undefined });
    world.host('m1').live = prepared({}, world.host('m1').ip);
    world.kubeadm.virtualIP = { address: '192.0.2.250' };
    expect(world.plan().steps.map(({ kind }) => kind)).not.toContain('repairHost');
  });
});

test.each([
  ['22/tcp', [6443, 2380, 8472]],
  ['6443', [2380, 8472]],
  ['2379:2380,6443/tcp', [8472]],
  ['8472/tcp', [6443, 2380, 8472]],
  ['192.0.2.1 8472/udp', [6443, 2380]],
  ['80,6443/tcp (My App 2)', [2380, 8472]],
  ['6443/tcp on eth1', [2380, 8472]],
  ['6443/tcp (v6)', [6443, 2380, 8472]],
  ['Anywhere on eth1', []],
  ['192.0.2.0/24', []],
  ['192.0.2.1/udp', [6443, 2380]],
])('ufw with a rule for %s leaves %j closed', (rule, closed) => {
  const ports = [6443, 2380, 8472].map((number) => ({ number, protocol: number === 8472 ? 'udp' : 'tcp' }));
  const status = (policy) =>
    `Status: active\nDefault: ${policy} (incoming), allow (outgoing)\n\n${rule.padEnd(26)} ALLOW IN    Anywhere\n2380 ALLOW OUT Anywhere\n`;
  expect(closedByUfw(status('deny'), ports).map(({ number }) => number)).toEqual(closed);
  expect(closedByUfw(status('allow'), ports)).toEqual([]);
});

describe('what containerd reports', () => {
  const ours = configureContainerd('', 'pause');
  const CRI = 'plugins."io.containerd.grpc.v1.cri".containerd';
  const byDefault = (type) =>
    `${ours}[${CRI}]\ndefault_runtime_name = "other"\n[${CRI}.runtimes.other]\nruntime_type = "${type}"\n`;

  test.each([
    ['another CNI folder', ours.replace('/opt/cni/bin', '/usr/lib/cni'), '/opt/cni/bin'],
    ['a default runtime with cgroupfs', byDefault('io.containerd.runc.v2'), 'for the runtime other'],
  ])('is refused with %s', (_what, dump, words) => {
    expect(objectionToDump(dump)).toContain(words);
  });

  test('is accepted as we wrote it, also with a default runtime that is not runc', () => {
    expect([ours, byDefault('io.containerd.kata.v2')].map((dump) => objectionToDump(dump))).toEqual([
      undefined,
      undefined,
    ]);
  });
});
