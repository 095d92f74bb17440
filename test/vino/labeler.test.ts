import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { NODES } from '../../domain/resource/builtin.js';
import { bridgePatch } from '../../domain/vino/bridge-label.js';
import { BRIDGE_KEY } from '../../domain/vino/names.js';
import { currentSandbox, whyNoSandbox } from '../../lab/sandbox/index.js';
import { CLI, isolatedEnv, runCli } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { describeUnless } from '../support/lab.js';
import { useSharedServers } from '../support/shared-servers.js';

function startLabeler(env, flags = []) {
  const child = spawn(process.execPath, [CLI, 'label-node', ...flags], { env: isolatedEnv(env) });
  const labeler = { output: '', stop: () => (child.kill(), exited) };
  const exited = once(child, 'close').then(([code]) => code);
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (labeler.output += text));
  labeler.says = (text) => eventually(() => expect(labeler.output).toContain(text));
  return labeler;
}

test('a Node that already has the address is not written', () => {
  expect(bridgePatch({ metadata: { labels: { [BRIDGE_KEY]: '192.0.2.1' } } }, '192.0.2.1')).toBeUndefined();
});

test('a missing setting ends the labeler, unless it is told to idle', async () => {
  expect(await runCli(['label-node'])).toMatchObject({ code: 2, stderr: expect.stringContaining('NODE') });
  expect(await runCli(['label-node'], { env: { NODE: 'n' } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('VM_BRIDGE_INTERFACE'),
  });
  const idle = startLabeler({ NODE: 'n' }, ['--if-configured']);
  await idle.says('nothing to label');
  expect(await idle.stop()).toBe(0);
});

const obstacle = currentSandbox()
  ? undefined
  : (whyNoSandbox() ?? 'It needs the network namespace that `npm test` makes.');

describeUnless(obstacle, 'the labeler on a real bridge', () => {
  const BRIDGE = 'vino-test';
  const ip = (line) => execFileSync('ip', line.split(' '));
  const NODE = 'labeler';
  const servers = useSharedServers('labeler');
  let labeler;
  afterAll(() => labeler?.stop());

  const reports = (label, annotation) =>
    eventually(async () => {
      const { labels, annotations } = (await servers.api.get(NODES, { name: NODE })).metadata;
      expect([labels?.[BRIDGE_KEY], annotations?.[BRIDGE_KEY]]).toEqual([label, annotation]);
    });

  test('waits for the bridge and the Node, prefers IPv4, follows changes, and loads nothing of Temporal', async () => {
    labeler = startLabeler({
      KUBECONFIG: servers.kubeconfig,
      NODE,
      VM_BRIDGE_INTERFACE: BRIDGE,
      NODE_DEBUG: 'esm',
    });
    await labeler.says(`Waiting for interface ${BRIDGE}`);
    expect(labeler.output).toContain('activities/vino/labeler.js');
    expect(labeler.output).not.toContain('@temporalio');

    // Its one port is down, as when all VMs are off, so the bridge has no carrier.
    ip(`link add ${BRIDGE} up type bridge`);
    ip(`link add vino-port master ${BRIDGE} type veth peer name vino-vm`);
    for (const address of ['169.254.0.1/16', '198.51.100.1/24', '2001:db8::1/64'])
      ip(`address add ${address} dev ${BRIDGE}`);
    await labeler.says('no such Node');
    await servers.api.create(NODES, { metadata: { name: NODE } });
    await reports('198.51.100.1', undefined);

    ip(`address del 198.51.100.1/24 dev ${BRIDGE}`);
    await reports(undefined, '2001:db8::1');

    for (const port of ['vino-port', 'vino-vm']) ip(`link set ${port} up`);
    ip(`address add 198.51.100.2/24 dev ${BRIDGE}`);
    await reports('198.51.100.2', undefined);

    for (const link of ['vino-port', BRIDGE]) ip(`link del ${link}`);
    expect(await labeler.stop()).toBe(0);
  });
});
