import { World } from './world.js';

const GOAL = { digest: 'new', attempt: 'first' };
const INSTALLED = { state: 'changing', digest: 'new', since: 1 };
const failure = (reason) => ({ attempt: 'first', reason, message: '' });

/** A running cluster, whose spec then gets a chart for each of `records`. */
function worldWith(records, after = {}) {
  const world = World.running(['m1', 'w1']);
  const each = (make) => Object.fromEntries(Object.keys(records).map(make));
  world.kubeadm.charts = each((name) => [name, { chart: 'oci://r.test/c', version: '1.0.0', after: after[name] }]);
  world.inputs = { charts: each((name) => [name, GOAL]) };
  world.inside = { charts: each((name) => [`default.${name}`, records[name]]) };
  return world;
}
const stepsOf = (world) => world.plan().steps.map(({ kind, name }) => `${kind} ${name ?? ''}`.trim());

test('a chart is waited for only before one that needs it, and upgrades are awaitsHealth first', () => {
  const world = worldWith(
    { a: undefined, b: undefined, c: undefined, d: { state: 'ready', digest: 'old', proven: 'old' } },
    { a: ['c'] },
  );
  expect(stepsOf(world).join(', ')).toBe(
    'installChart b, installChart c, awaitChart c, installChart a, installChart d, awaitChart d, awaitChart b, awaitChart a',
  );
});

test('a network chart that has failed stalls with its own reason, whatever waits beside it', () => {
  const world = worldWith({
    cni: { state: 'failed', digest: 'new', failure: failure('ChartValuesRefused') },
    metrics: INSTALLED,
  });
  world.inside.dnsReady = false;
  expect(world.converge().reason).toBe('ChartValuesRefused');
});

test('a first install that is late holds up only what needs it', () => {
  const world = worldWith(
    { app: { ...INSTALLED, failure: failure('ChartNotReady') }, extra: undefined, ingress: INSTALLED },
    { extra: ['app'] },
  );
  world.remove('w1');
  expect(stepsOf(world).join()).toMatch(/^awaitChart ingress,.*deleteNode.*,awaitChart app$/);
});

test.each([
  ['does not answer', (host) => (host.up = false)],
  [
    'has no kubelet',
    (host) => (host.health = { kubelet: { running: false, lastLog: '' }, containerd: { running: true }, pods: {} }),
  ],
])('while a node %s, no chart begins, and one that has begun is finished', (_, harm) => {
  const world = worldWith({
    a: undefined,
    b: { state: 'rollingBack', digest: 'new' },
    c: { state: 'changing', digest: 'new' },
  });
  harm(world.host('w1'));
  expect(stepsOf(world).filter((step) => step.startsWith('install'))).toEqual(['installChart b', 'installChart c']);

  const waiting = worldWith({ a: undefined });
  harm(waiting.host('w1'));
  expect(waiting.converge()).toMatchObject({ message: expect.stringContaining('w1') });
});
