import { stringify } from 'yaml';
import { REGISTRIES_RECORD } from '../../domain/features/registries/hosts-files.js';
import { KEPT_COPY_LABEL } from '../../domain/fleet/kept-copies.js';
import { ROLLOUTS } from '../../domain/fleet/rollout.js';
import { REBOOT_ANNOTATION } from '../../domain/kubeadm/names.js';
import { PATHS } from '../../domain/node/paths.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS, DEPLOYMENTS, EVENTS, NODES, PODS } from '../../domain/resource/builtin.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { putSecret } from '../support/private-servers.js';
import { earlier, useSimulatedSite } from '../support/simulated.js';

const { m, site, create, running } = useSimulatedSite({ flags: ['--resync', '2', '--isolate-namespaces'] });
const PATIENTLY = { timeoutMs: 90_000, intervalMs: 100 };

const pods = (maxPods) => (spec) => (spec.kubeadm.config.KubeletConfiguration.maxPods = maxPods);
const badEdit = (spec) => (spec.kubeadm.config.KubeletConfiguration.imageGCHighThresholdPercent = 70);
const revert = (spec) => (spec.kubeadm.config.KubeletConfiguration = {});
const runsOn = ({ hosts }, text) => Object.values(hosts).map((host) => host.kubelet.config.includes(text));

/** Waits until a condition has this reason for the present spec, and the cluster's workflow has come to rest. */
const shows = (cluster, type, reason) =>
  eventually(async () => {
    const provisioning = await cluster.read();
    expect(conditionOf(provisioning, type)).toMatchObject({ reason });
    expect(stateOf(provisioning)?.reason).toMatch(/Provisioned|HostUnreachable|ChangeRolledBack/);
    return conditionOf(provisioning, type).message;
  }, PATIENTLY);
const holds = (cluster, reason) => shows(cluster, 'UpToDate', reason);
const isUpToDate = (...clusters) => Promise.all(clusters.map((cluster) => holds(cluster, 'UpToDate')));
const editAll = (clusters, change) => Promise.all(clusters.map((cluster) => cluster.edit(change)));

/** A window that is open now, or one that opens in two hours. */
function windows(isOpen) {
  const start = new Date(Date.now() + (isOpen ? -1 : 2) * 3_600_000).toISOString().slice(11, 16);
  return { windows: [{ start, duration: isOpen ? '3h' : '1h' }] };
}

/** A ConfigMap of manifests, which has one ConfigMap of the same name. */
function put(name, text) {
  const metadata = { namespace: 'default', name };
  const data = { key: stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { text } }) };
  return m.api.update(CONFIG_MAPS, metadata, () => ({ metadata, data }));
}
const appliedOn = ({ inside }, name) => inside.objects.get(CONFIG_MAPS, { namespace: 'default', name })?.data.text;

/** Gives the cluster a window that ends while a call to a host is held up. */
async function endWindowDuring(cluster, method, node, edit = () => {}) {
  const [now, end] = [Date.now(), Date.now() + 6000];
  const start = now - (now % 60_000);
  site.beforeCall = async (call) => {
    if (call.method === method && call.address === cluster.hosts[node].address)
      await eventually(() => expect(Date.now()).toBeGreaterThan(end));
  };
  const window = { start: new Date(start).toISOString().slice(11, 16), duration: `${end - start}ms` };
  await cluster.edit((spec) => (edit(spec), (spec.maintenance = { windows: [window] })));
  await holds(cluster, 'WaitingForWindow');
}

let rollouts = 0;
async function fleetOf(rings, { rest = {}, edit = () => {} } = {}) {
  const name = `stores-${++rollouts}`;
  const canary = rings.includes('canary') ? [{ name: 'canary', selector: { ring: 'canary' }, soak: '1s' }] : [];
  const waves = [...canary, { name: 'rest', soak: '0s', ...rest }];
  await m.api.create(ROLLOUTS, { metadata: { name }, spec: { waves, namespaces: ['default'] } });
  const start = async (ring, more = edit) => {
    const cluster = await create(['cp-1'], (spec) => more(Object.assign(spec, { rollout: name })));
    await m.api.patch(PROVISIONINGS, cluster.name, { metadata: { labels: { ring } } });
    return cluster;
  };
  const clusters = await Promise.all(rings.map((ring) => start(ring)));
  await isUpToDate(...clusters);
  site.advance(20);
  clusters[0].forget();
  const reaches = (reason) =>
    eventually(async () => {
      const state = stateOf(await m.api.get(ROLLOUTS, { name }));
      expect(state).toMatchObject({ reason });
      return state.message;
    }, PATIENTLY);
  return { name, clusters, start, reaches, change: (spec) => m.api.patch(ROLLOUTS, { name }, { spec }) };
}

// What only varies a decision is in holding.test.ts and plan-rollout.test.ts.
describe('a Rollout', () => {
  test('does not take the rest of an install for a change when the master goes silent in it', async () => {
    const cluster = await create(['cp-1'], (spec) => (spec.rollout = 'none-yet'));
    site.beforeCall = ({ method }) => void (method === 'addRoutes' && (cluster.hosts['cp-1'].isCutOff = true));
    await eventually(async () => expect((await cluster.status()).unreachable).toBeDefined());
    expect((await cluster.status()).change).toMatchObject({ state: 'Installing', values: {} });

    site.beforeCall = undefined;
    cluster.hosts['cp-1'].isCutOff = false;
    expect((await cluster.reaches('Ready')).kubeadm.values.previous).toBeUndefined();
  });

  test("holds a late wave's edit that comes first, and lets it take what the canary has passed and a person approved", async () => {
    const { name, clusters, reaches, change } = await fleetOf(['canary', 'rest'], { rest: { approval: true } });
    const [canary, late] = clusters;
    const taint = { key: 'video', effect: 'PreferNoSchedule' };
    const first = (spec) => (pods(50)(spec), (spec.masters[0]['cp-1'].taints = [taint]));
    const taints = () => late.inside.objects.get(NODES, { name: 'cp-1' }).spec.taints ?? [];
    expect((await late.preview(first)).held.message).toMatch(/maxPods.*earlier waves/);
    const { apiVersion, kind, spec } = await late.read();
    first(spec);
    const input = stringify({ apiVersion, kind, metadata: { ...late.name, labels: { ring: 'rest' } }, spec });
    expect(await m.cli(['apply', '-f', '-', '--wait'], { input })).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/Held \(Untried\) The change \w+ \(config\.KubeletConfiguration\.maxPods, nodes/),
    });

    await canary.edit(first);
    await holds(late, 'WaitingForApproval');
    expect([runsOn(canary, 'maxPods: 50'), late.whereDid('start'), taints()]).toEqual([[true], [], []]);
    expect((await m.cli(['status', `rollout/${name}`])).stdout).toMatch(
      /canary +█+ +1 up to date\n +rest +░+ +1 waiting[^]*\(unset\) -> 50/,
    );

    await late.edit(pods(5));
    await eventually(async () => expect((await late.status()).queue).toHaveLength(2), PATIENTLY);
    expect((await m.cli(['status', late.name.name])).stdout).toContain('maxPods: (unset) -> 5\n');
    expect(await m.cli(['approve', name, '--skip-untried', '--yes'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('-> 5  UNTRIED'),
    });
    await holds(late, 'Untried');
    expect([runsOn(late, 'maxPods: 50'), taints()]).toEqual([[true], [taint]]);

    await change({ suspend: true });
    await late.edit(pods(50));
    await m.api.patch(PROVISIONINGS, late.name, { metadata: { annotations: { [REBOOT_ANNOTATION]: 'now' } } });
    expect(await holds(late, 'RolloutSuspended')).toContain('the request reboot');
    await change({ suspend: false });
    await eventually(() => expect(late.whereDid('boot')).toEqual(['cp-1']), PATIENTLY);
    await isUpToDate(late);
    await reaches('NothingOnItsWay');
  });

  test('halts a bad change at the canary, also for a new cluster and through a lost status, until it is reverted', async () => {
    const { name, clusters, start, reaches } = await fleetOf(['canary', 'rest']);
    const [canary, other] = clusters;
    await editAll(clusters, badEdit);
    expect(await reaches('Halted')).toMatch(new RegExp(`imageGCHigh[^]*${canary.name.name}: ChangeRolledBack`));
    await holds(other, 'Halted');
    const run = await m.rests(ROLLOUTS, { namespace: '', name });
    expect(
      await m.temporal.workflow.getHandle(m.handle(ROLLOUTS, { namespace: '', name }).workflowId, run).describe(),
    ).toMatchObject({ status: { name: 'FAILED' }, memo: { stalled: 'Halted' } });
    expect(await m.cli(['expedite', other.name.name])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/has halted \S+imageGCHigh[^]*ChangeRolledBack/),
      stderr: expect.stringContaining('--yes'),
    });

    await eventually(() => expect(canary.hosts['cp-1'].text(PATHS.accepted)).toContain('"failed"'), PATIENTLY);
    await m.api.replace(PROVISIONINGS, { ...(await canary.read()), status: {} }, 'status');
    await m.api.delete(ROLLOUTS, { name });
    await m.api.create(ROLLOUTS, {
      metadata: { name },
      spec: { waves: [{ name: 'all', soak: '0s' }], namespaces: ['default'] },
    });
    await reaches('Halted');
    const unsound = await start('rest', badEdit);
    await unsound.reaches('Halted');
    expect([other.whereDid('start'), unsound.whereDid('kubeadm')]).toEqual([[], []]);

    await editAll([...clusters, unsound], revert);
    await isUpToDate(...clusters, unsound);
    await reaches('NothingOnItsWay');
    expect(other.whereDid('start')).toEqual([]);
  });

  test('brings the manifests that were approved and no later edit, and can be left by `expedite`', async () => {
    const { name, clusters } = await fleetOf(['rest'], { rest: { approval: true } });
    const [cluster] = clusters;
    await put('shop', 'approved');
    await cluster.edit((spec) => (pods(50)(spec), (spec.kubeadm.manifests = ['shop'])));
    await holds(cluster, 'WaitingForApproval');

    site.beforeCall = async ({ method }) => void (method === 'confirm' && (await put('shop', 'untried')));
    await m.cli(['approve', name, '--yes']);
    await eventually(() => expect(cluster.whereDid('start kubelet', 'maxPods: 50')).toEqual(['cp-1']), PATIENTLY);
    await eventually(() => expect(appliedOn(cluster, 'shop')).toBe('approved'), PATIENTLY);
    await holds(cluster, 'WaitingForApproval');
    await cluster.edit((spec) => delete spec.rollout);
    expect([await holds(cluster, 'WaitingForApproval'), appliedOn(cluster, 'shop')]).toEqual([
      expect.stringContaining(name),
      'approved',
    ]);

    expect(await m.cli(['expedite', cluster.name.name, '--wait'])).toMatchObject({ code: 0 });
    expect([appliedOn(cluster, 'shop'), (await cluster.status()).governance.rollout]).toEqual(['untried', undefined]);
    expect(await m.api.list(CONFIG_MAPS, { labelSelector: KEPT_COPY_LABEL })).toHaveLength(2);
    expect(await m.api.list(EVENTS, { fieldSelector: 'reason=ChangeExpedited' })).toHaveLength(1);
  });

  test('holds a change while it is missing or does not list the namespace, and is through though a node has no host', async () => {
    const cluster = await running(['cp-1']);
    await cluster.edit((spec) => (pods(50)(spec), (spec.rollout = 'late')));
    expect(await holds(cluster, 'RolloutMissing')).toContain('does not exist');
    const metadata = { name: 'late' };
    await m.api.create(ROLLOUTS, { metadata, spec: { waves: [{ name: 'all', soak: '0s' }] } });
    await eventually(async () => expect(await holds(cluster, 'RolloutMissing')).toContain('spec.namespaces'));
    expect(cluster.whereDid('start')).toEqual([]);

    await cluster.edit((spec) => spec.workers.push({ 'w-1': { 'mac-address': '02:00:00:00:00:01' } }));
    await m.api.patch(ROLLOUTS, metadata, { spec: { namespaces: ['default'] } });
    await eventually(async () => {
      const { reason } = stateOf(await m.api.get(ROLLOUTS, metadata));
      expect([runsOn(cluster, 'maxPods'), reason]).toEqual([[true], 'NothingOnItsWay']);
    }, PATIENTLY);
  });
});

describe('a window', () => {
  test('holds settings, manifests, files and the proxy, but no new node and no password', async () => {
    site.logins.set('https://registry.example', 'first-password');
    await putSecret(m.api, 'login', { username: 'site', password: 'first-password' });
    await putSecret(m.api, 'proxy', { HTTP_PROXY: 'http://first.example:3128' });
    await put('add-ons', 'first');
    const cluster = await running(['cp-1'], (spec) => {
      earlier(spec);
      const registries = { 'registry.example': { secretName: 'login' } };
      const files = { own: { configMap: 'add-ons' } };
      Object.assign(spec.kubeadm, { manifests: ['add-ons'], files, registries, proxy: { secretName: 'proxy' } });
      spec.maintenance = windows(false);
    });
    const disk = (name) => [...cluster.hosts[name].files.values()].join();
    const applied = () => appliedOn(cluster, 'add-ons');

    await put('add-ons', 'second');
    await cluster.edit((spec) => {
      pods(50)(spec);
      spec.kubeadm.version = '1.34.3';
      spec.workers.push(...cluster.newNodes('w-1'));
    });
    expect(await holds(cluster, 'WaitingForWindow')).toMatch(
      /maxPods, files\.own\/key, manifests\.add-ons, version 1\.34\.3/,
    );
    expect([cluster.hosts['w-1'].kubeletVersion, runsOn(cluster, 'maxPods')]).toEqual(['1.33.4', [false, false]]);

    await putSecret(m.api, 'proxy', { HTTP_PROXY: 'http://second.example:3128' });
    await eventually(async () => expect(await holds(cluster, 'WaitingForWindow')).toContain('proxy'), PATIENTLY);
    site.logins.set('https://registry.example', 'next-password');
    await putSecret(m.api, 'login', { username: 'site', password: 'next-password' });
    await eventually(() => expect(cluster.hosts['cp-1'].text(REGISTRIES_RECORD)).toContain('next-password'), PATIENTLY);
    await holds(cluster, 'WaitingForWindow');
    expect([applied(), disk('cp-1').includes('second')]).toEqual(['first', false]);

    await cluster.edit((spec) => (spec.maintenance = windows(true)));
    await isUpToDate(cluster);
    expect([applied(), runsOn(cluster, 'maxPods: 50'), (await cluster.status()).version]).toEqual([
      'second',
      [true, true],
      '1.34.3',
    ]);
    expect(disk('w-1')).toContain('second.example');
  });

  test('lets the masters finish when it ends, undoes a blocked drain, and leaves the workers for the next', async () => {
    const cluster = await running(
      ['cp-1', 'w-1', 'w-2'],
      (spec) => (earlier(spec), (spec.kubeadm.drainTimeout = '1s')),
    );
    const versions = () => Object.values(cluster.hosts).map(({ kubeletVersion }) => kubeletVersion);

    await endWindowDuring(cluster, 'upgrade', 'cp-1', (spec) => (spec.kubeadm.version = '1.34.3'));
    expect(versions()).toEqual(['1.34.3', '1.33.4', '1.33.4']);
    await cluster.edit((spec) => spec.workers.push(...cluster.newNodes('w-3')));
    await holds(cluster, 'WaitingForWindow');
    expect(versions()).toEqual(['1.34.3', '1.33.4', '1.33.4', '1.34.3']);

    cluster.inside.budget = 'keep-web';
    cluster.inside.objects.put(PODS, {
      metadata: {
        namespace: 'default',
        name: 'web',
        uid: 'web',
        ownerReferences: [{ kind: 'ReplicaSet', controller: true }],
      },
      spec: { nodeName: 'w-1', containers: [] },
    });
    await endWindowDuring(cluster, 'upgrade', 'w-1');
    expect([
      cluster.whereDid('kubeadm upgrade'),
      cluster.inside.objects.get(NODES, { name: 'w-1' }).spec.unschedulable ?? false,
    ]).toEqual([['cp-1', 'w-1'], false]);

    // What is left of an upgrade is finished after its revert, and keeps to the windows too.
    cluster.inside.budget = undefined;
    await cluster.edit((spec) => (spec.kubeadm.version = '1.33.4'));
    await holds(cluster, 'CannotGoBack');
    expect(versions()).toEqual(['1.34.3', '1.33.4', '1.33.4', '1.34.3']);
    await cluster.edit((spec) => (spec.maintenance = windows(true)));
    await cluster.reaches('Ready');
    expect(versions()).toEqual(Array(4).fill('1.34.3'));
  });
});

test('Healthy names a worker that is off and a workload that is down, and writes only when it changes', async () => {
  const cluster = await running(
    ['cp-1', 'w-1'],
    (spec) => (spec.health = { interval: '1s', workloads: ['shop/deployment/till'] }),
  );
  expect(await shows(cluster, 'Healthy', 'WorkloadMissing')).toBe('shop/deployment/till does not exist.');
  const till = {
    metadata: { namespace: 'shop', name: 'till' },
    spec: { replicas: 2 },
    status: { availableReplicas: 2 },
  };
  cluster.inside.objects.put(DEPLOYMENTS, till);
  await shows(cluster, 'Healthy', 'ClusterHealthy');

  const { resourceVersion } = (await cluster.read()).metadata;
  const calls = [];
  site.beforeCall = ({ part, method }) => void calls.push(`${part}.${method}`);
  await eventually(() => expect(calls.length).toBeGreaterThanOrEqual(12));
  expect([new Set(calls), (await cluster.read()).metadata.resourceVersion]).toEqual([
    new Set(['files.read', 'node.identify', 'etcd.members', 'node.health', 'node.fingerprint']),
    resourceVersion,
  ]);

  cluster.hosts['w-1'].isOn = false;
  site.advance(60);
  expect(await shows(cluster, 'Healthy', 'ClusterUnhealthy')).toContain('w-1 is down or not Ready');
  cluster.hosts['cp-1'].isOn = false;
  await shows(cluster, 'Healthy', 'SiteUnreachable');
});
