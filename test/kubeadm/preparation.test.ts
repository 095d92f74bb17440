import { STABLE_NAME } from '../../domain/features/api-endpoint/endpoint.js';
import { configureContainerd, objectionToDump } from '../../domain/features/containerd/config-file.js';
import { renderNode } from '../../domain/features/render.js';
import { closedByUfw } from '../../domain/kubeadm/hosts/ufw.js';
import { diff } from '../../domain/node/diff.js';
import { isKernelItem, keyOfItem } from '../../domain/node/items.js';
import { MODULE_NOT_LOADED, NOTHING_OBSERVED } from '../../domain/node/observed.js';
import { KUBELET_CONFIG } from '../../domain/node/paths.js';
import { World } from './world.js';

const WATCHES = 'fs.inotify.max_user_watches';
const { settings } = new World([]);
const NODE = { isMaster: false, isMember: true, apiAddress: '192.0.2.250' };
const hostsWith = (...addresses) => addresses.map((address) => `${address} ${STABLE_NAME}\n`).join('');

/** The differences of a prepared host once `edit` has changed it. */
function driftAfter(edit) {
  const seen = structuredClone(NOTHING_OBSERVED);
  seen.texts['/etc/hosts'] = hostsWith(NODE.apiAddress);
  seen.packages['containerd.io'] = { version: '1.7.28', held: true };
  for (const item of renderNode(settings, NODE, seen).items) {
    if (item.kind === 'file' && item.content) seen.texts[item.path] = String(item.content);
    if (item.kind === 'package') seen.packages[item.name] ??= { version: item.version ?? '1', held: true };
    if (item.kind === 'service') seen.enabled.push(item.name);
    if (isKernelItem(item)) seen.kernel[keyOfItem(item)] = item.value;
  }
  edit(seen);
  return diff(renderNode(settings, NODE, seen).items, seen).flatMap(({ differences }) => differences);
}
const liftHold = (name) => (seen) => (seen.packages[name].held = false);
const pointNameAt =
  (...addresses) =>
  (seen) =>
    (seen.texts['/etc/hosts'] = hostsWith(...addresses));

describe('drift', () => {
  test.each([
    ['nothing', () => {}, []],
    ['a lost name', pointNameAt(), ['/etc/hosts urgent']],
    ['a second address', pointNameAt('192.0.2.9', '192.0.2.250'), ['/etc/hosts urgent']],
    ['a module', ({ kernel }) => (kernel['module:br_netfilter'] = MODULE_NOT_LOADED), ['module urgent']],
    ['forwarding', ({ kernel }) => (kernel['sysctl:net.ipv4.ip_forward'] = '0'), ['sysctl urgent']],
    ['a hold', liftHold('containerd.io'), ['containerd.io atOnce']],
  ])('in %s', (_name, edit, drift) => {
    expect(driftAfter(edit).map(({ subject, repair }) => `${subject} ${repair}`)).toEqual(drift);
  });

  test.each([
    ['unix:///var/run/containerd/containerd.sock', []],
    ['unix:///run/crio/crio.sock', ['containerRuntimeEndpoint']],
  ])("in a kubelet's socket %s is %j", (socket, drift) => {
    const configWith = (endpoint) => ({ [KUBELET_CONFIG]: `containerRuntimeEndpoint: ${endpoint}\n` });
    const seen = { ...NOTHING_OBSERVED, texts: configWith(socket) };
    const node = { ...NODE, kubeadmFiles: configWith('unix:///run/containerd/containerd.sock') };
    const items = renderNode(settings, node, seen).items.filter(({ path }) => path === KUBELET_CONFIG);
    expect(diff(items, seen).flatMap(({ differences }) => differences.map(({ setting }) => setting))).toEqual(drift);
  });

  test('raises a low inotify limit, keeps it raised, and never lowers one', () => {
    const wantedAt = (now) => {
      const seen = { ...NOTHING_OBSERVED, kernel: { [`sysctl:${WATCHES}`]: now } };
      return renderNode(settings, NODE, seen).items.find(({ name }) => name === WATCHES)?.value;
    };
    expect(['8192', '524288', '2000000'].map(wantedAt)).toEqual(['524288', '524288', undefined]);
  });

  test('is repaired first if it harms now, and otherwise after an edit', () => {
    const world = World.running(['m1', 'w1']);
    world.host('w1').differences = driftAfter(liftHold('kubelet'));
    world.add('w2');
    expect(world.summaries().at(-1)).toMatch(/kubelet.* on w1$/);
    world.host('w1').differences.push(...driftAfter(pointNameAt()));
    expect(world.summaries()).toEqual([expect.stringMatching(/\/etc\/hosts.* on w1$/)]);
  });

  test('is not repaired in a host that is on its way to other settings', () => {
    const world = World.running(['m1'], { virtualIP: undefined });
    world.kubeadm.virtualIP = { address: '192.0.2.250' };
    while (world.host('m1').changes.length === 0) world.converge(1);
    world.host('m1').differences = driftAfter(pointNameAt());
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
