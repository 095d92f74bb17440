import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { BRIDGE_CONFLIST } from '../../domain/kubeadm/network/bridge.js';
import { PODS } from '../../domain/resource/builtin.js';
import { conditionOf } from '../../domain/resource/status.js';
import { SERVING_CERTIFICATE } from '../../lab/simulated/kubelet-server.js';
import { eventually } from '../support/eventually.js';
import { earlier, useSimulatedSite } from '../support/simulated.js';

const { m, site, running } = useSimulatedSite();

const kubelet = (settings) => (spec) => Object.assign(spec.kubeadm.config.KubeletConfiguration, settings);
const isCertified = (cluster) => Object.values(cluster.hosts).map(({ files }) => files.has(SERVING_CERTIFICATE));

function reads(cluster, status, message = /./) {
  return eventually(async () => {
    const condition = conditionOf(await cluster.read(), 'Healthy');
    expect(condition).toMatchObject({ status, message: expect.stringMatching(message) });
    return condition;
  }, cluster.pace);
}

const checkedEachSecond = (spec) => (spec.health = { interval: '1s' });

async function applied(cluster, edit) {
  await cluster.edit(edit);
  await cluster.reaches('Ready');
}

test('kubelets get their serving certificates at the install, at a join and at an edit, and must stay in reach', async () => {
  const verifying = (spec) => {
    kubelet({ serverTLSBootstrap: true })(spec);
    const extraArgs = [{ name: 'kubelet-certificate-authority', value: '/etc/kubernetes/pki/ca.crt' }];
    spec.kubeadm.config.ClusterConfiguration.apiServer = { extraArgs };
  };
  const cluster = await running(['cp-1'], (spec) => (verifying(spec), (spec.kubeadm.hardening = false)));
  await applied(cluster, (spec) => (spec.workers = cluster.newNodes('w-1')));
  expect(isCertified(cluster)).toEqual([true, true]);

  await applied(cluster, ({ kubeadm: { config } }) =>
    Object.assign(config, { ClusterConfiguration: {}, KubeletConfiguration: {} }),
  );
  for (const host of Object.values(cluster.hosts)) host.remove(SERVING_CERTIFICATE);
  await applied(cluster, verifying);
  expect(isCertified(cluster)).toEqual([true, true]);
  await reads(cluster, 'True');

  await cluster.edit(kubelet({ enableServer: false }));
  expect((await cluster.reaches('ChangeRolledBack')).state.message).toMatch(
    /^w-1[^]*cannot reach its kubelet.*refused/,
  );
});

test('each fault is named, and forbidden, refused and silent are three verdicts', async () => {
  const cluster = await running(
    ['cp-1', 'w-1'],
    (spec) => (checkedEachSecond(spec), kubelet({ serverTLSBootstrap: true })(spec)),
  );
  const { inside, hosts } = cluster;
  const leaders = ['kube-scheduler', 'kube-controller-manager'].map((name) => hosts['cp-1'].pods.get(name));
  for (const pod of leaders) pod.stop();
  hosts['w-1'].isOn = false;
  site.advance(60);
  await reads(cluster, 'False', /kube-scheduler on cp-1 is not ready.*no kube-controller-manager holds.*w-1 is down/);

  for (const pod of leaders) pod.start(site.now);
  hosts['w-1'].isOn = true;
  inside.pressures.set('w-1', 'DiskPressure');
  inside.closedKubelets.add('cp-1');
  // As when a certificate is due for renewal, the kubelet asks for a new one.
  hosts['w-1'].remove(SERVING_CERTIFICATE);
  site.advance(20);
  await reads(cluster, 'False', /^w-1 has DiskPressure; the API server cannot reach the kubelet on cp-1\.$/);
  await applied(cluster, kubelet({ maxPods: 50 }));
  inside.pressures.clear();
  inside.closedKubelets.clear();

  const health = hosts['w-1'].health.bind(hosts['w-1']);
  hosts['w-1'].health = () => ({ ...health(), diskUsedPercent: 83, clockSkewSeconds: -90 });
  const warnings = [/^w-1: a disk .* over 80% full/, /^w-1: the clock/].map((words) => expect.stringMatching(words));
  await eventually(async () => expect((await cluster.status()).warnings).toEqual(expect.arrayContaining(warnings)));
  await reads(cluster, 'True');

  inside.denies = 401;
  expect((await reads(cluster, 'Unknown', /refuses the login/)).reason).toBe('AccessRefused');
  inside.denies = 403;
  expect((await reads(cluster, 'Unknown', /makes the ClusterRoleBinding/)).reason).toBe('AccessForbidden');
  cluster.forget();
  await cluster.edit(
    (spec) => (spec.kubeadm.config.ClusterConfiguration.apiServer = { extraArgs: [{ name: 'v', value: '2' }] }),
  );
  await cluster.reaches('AccessForbidden');
  expect(cluster.whereDid('start')).toEqual([]);
});

test("a copy of a master's disk at its address is not taken for a healthy cluster", async () => {
  const cluster = await running(['cp-1'], checkedEachSecond);
  const master = cluster.hosts['cp-1'];
  const { hardware } = master;
  await reads(cluster, 'True');
  master.hardware = { uuid: 'another', macs: [] };
  await reads(cluster, 'Unknown', /has a copy of the disk of cp-1/);
  master.hardware = hardware;
  await reads(cluster, 'True');
});

test("a copy of a worker's disk at its address is named with no edit and no command", async () => {
  const cluster = await running(['cp-1', 'w-1'], checkedEachSecond);
  cluster.hosts['w-1'].hardware = { uuid: 'another', macs: [] };
  expect((await cluster.reaches('HostCloned')).state.message).toContain('has a copy of the disk of w-1');
});

test('with network: none, a network is expected once it has worked, by the check and by the gate', async () => {
  const cluster = await running(['cp-1', 'w-1'], (spec) => (checkedEachSecond(spec), (spec.kubeadm.network = 'none')));
  await reads(cluster, 'True', /no pod network yet/);
  const hosts = Object.values(cluster.hosts);
  for (const host of hosts) host.write(BRIDGE_CONFLIST, '{}');
  await reads(cluster, 'True', /every Node is Ready/);

  site.faults.push({
    process: 'kubelet',
    when: (config) => config.includes('maxPods: 13'),
    effect: 'notReady',
    words: 'unlucky',
  });
  await cluster.edit(kubelet({ maxPods: 13 }));
  expect((await cluster.reaches('ChangeRolledBack')).state.message).toContain('The Node is not Ready: unlucky');
  for (const host of hosts) host.remove(BRIDGE_CONFLIST);
  await reads(cluster, 'False', /cp-1 is down or not Ready.*no CoreDNS pod/);
});

test('verdicts bear their generation, a site that returns is checked at once, and an old verdict expires', async () => {
  const cluster = await running(['cp-1'], checkedEachSecond);
  const generations = async () => {
    const provisioning = await cluster.read();
    return ['Healthy', 'UpToDate'].map((type) => conditionOf(provisioning, type).observedGeneration);
  };
  // This edit calls for no look at the hosts.
  await applied(cluster, (spec) => (spec.kubeadm.drainTimeout = '9m'));
  expect(await generations()).toEqual([2, 2]);

  await cluster.edit((spec) => (spec.suspend = true));
  cluster.hosts['cp-1'].isOn = false;
  await reads(cluster, 'Unknown', /No master answers/);
  await cluster.edit((spec) => (spec.health.interval = '7d'));
  cluster.hosts['cp-1'].isOn = true;
  await reads(cluster, 'True');

  await cluster.edit((spec) => (spec.health.interval = '0s'));
  await eventually(async () => {
    const provisioning = await cluster.read();
    conditionOf(provisioning, 'Healthy').lastTransitionTime = '2020-01-01T00:00:00Z';
    await m.api.replace(PROVISIONINGS, provisioning, 'status');
  });
  expect((await reads(cluster, 'Unknown')).reason).toBe('NotChecked');
});

test('a pod with no controller is named by the plan, and blocks the drain until the spec allows it', async () => {
  const cluster = await running(['cp-1', 'w-1'], earlier);
  const { objects } = cluster.inside;
  const metadata = { namespace: 'default', name: 'by-hand' };
  objects.put(PODS, { metadata, spec: { nodeName: 'w-1', containers: [] } });
  const upgrade = (spec) => (spec.kubeadm.version = '1.34.3');
  expect((await cluster.preview(upgrade)).warnings).toContainEqual(
    expect.stringMatching(/drain of w-1 will wait.*default\/by-hand/),
  );

  await cluster.edit(upgrade);
  expect((await cluster.reaches('DrainBlocked')).state.message).toMatch(/default\/by-hand.*evictUnmanagedPods/);
  expect(objects.get(PODS, metadata)).toBeDefined();
  await applied(cluster, (spec) => (spec.kubeadm.evictUnmanagedPods = true));
  expect(objects.get(PODS, metadata)).toBeUndefined();
});
