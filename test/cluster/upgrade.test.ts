import { PATHS } from '../../domain/node/paths.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, startWatchedNodes, untilKubeadmRuns } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { startProxy } from '../support/proxy.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { failingItems, KNOWN_FAILURES } from './cis.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';

const PASSWORD = 'correct-horse-battery';
const PROCESSES = "pgrep -x 'kubelet|containerd|etcd|kube-apiserver|kube-proxy'";
const POOL = {
  kubelet: { maxPods: 42, cpuManagerPolicy: 'static', reservedSystemCPUs: '0' },
  os: { sysctls: { 'net.core.somaxconn': '2345' } },
};

describeWithKubernetesLab('a cluster on 1.33, behind a proxy', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => pair);
  let cp, worker, other, pair, proxy;
  afterAll(() => proxy?.stop());

  async function expectPoolOnlyOnItsNode() {
    const inForce = async (name, host) => [
      (await pair.get(`node ${name}`)).status.capacity.pods,
      JSON.parse(await host.readFile('/var/lib/kubelet/cpu_manager_state')).policyName,
      (await host.readFile('/proc/sys/net/core/somaxconn')).trim(),
    ];
    await eventually(async () => expect(await inForce('w-1', worker)).toEqual(['42', 'static', '2345']));
    for (const [name, host] of Object.entries({ cp, 'w-2': other }))
      expect(await inForce(name, host)).toEqual(['110', 'none', expect.not.stringContaining('2345')]);
  }
  const outsideThePool = async () => [
    await cp.run(PROCESSES),
    await other.run(PROCESSES),
    await pair.containersOf('-l app=outside'),
  ];

  chapter('gets its packages and images through the proxy', async () => {
    [cp, worker, other] = await startWatchedNodes(site(), 3);
    proxy = await startProxy(site().lab.segment.gateway, `site:${PASSWORD}`);
    const data = secretData({ HTTP_PROXY: proxy.url, HTTPS_PROXY: `${proxy.url}\n` });
    await m.api.create(SECRETS, { metadata: { namespace: 'default', name: 'proxy' }, data });
    pair = await new BriskCluster(m, site(), 'pair', cp).create({
      masters: nodeList({ cp }),
      workers: nodeList({ 'w-1': worker, 'w-2': other }),
      kubeadm: { version: '1.33.4', drainTimeout: '30s', proxy: { secretName: 'proxy' } },
    });
    await pair.reaches('Ready');
    for (const client of [/APT.*registry\.lab/, /^Go.*registry\.lab/])
      expect(proxy.clients).toContainEqual(expect.stringMatching(client));
    expect(await cp.run('cat /etc/kubernetes/manifests/*; systemctl show containerd')).not.toContain(PASSWORD);
  });

  aside(
    "gives one pool maxPods, a sysctl and the CPU manager's static policy, and restarts nothing outside it",
    async () => {
      await pair.deploy('outside', 'w-2');
      const before = await outsideThePool();
      await pair.edit((spec) => {
        spec.pools = { tuned: POOL };
        spec.workers[0]['w-1'].pool = 'tuned';
      });
      await pair.reaches('Ready', { pass: ['DrainBlocked'] });
      await expectPoolOnlyOnItsNode();
      expect(await pair.kubectl('get nodes')).not.toContain('SchedulingDisabled');
      expect(await outsideThePool()).toEqual(before);
    },
  );

  aside('rolls a bad setting of that pool back', async () => {
    const before = await outsideThePool();
    await pair.edit(({ pools }) => (pools.tuned.kubelet.imageGCHighThresholdPercent = 70));
    const { state } = await pair.reaches('ChangeRolledBack');
    expect(state.message).toMatch(/^w-1 did not come back[^]*imageGCLowThresholdPercent/);
    expect(await worker.readFile('/var/lib/kubelet/config.yaml')).not.toContain('Percent: 70');
    await pair.edit((spec) => (spec.pools = { tuned: POOL }));
    await pair.reaches('Ready');
    await expectPoolOnlyOnItsNode();
    expect(await outsideThePool()).toEqual(before);
  });

  chapter('shows the upgrade with its downtime before it is made', async () => {
    await pair.deploy('web', 'w-1');
    const spec = { minAvailable: 1, selector: { matchLabels: { app: 'web' } } };
    await pair.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'keep-web' }, spec });

    expect(await pair.plan((edit) => (edit.kubeadm.version = '1.34.3'))).toMatch(
      /Take an etcd snapshot[^]*Upgrade the control plane on cp to 1\.34\.3 \(the API is down[^]*Upgrade w-1 to 1\.34\.3 \(pods are evicted[^]*The drain of w-1 cannot end.*keep-web/,
    );
  });

  chapter('downloads it while it is held, and changes nothing', async () => {
    const before = await outsideThePool();
    await pair.edit((spec) => {
      spec.maintenance = { windows: [{ start: `${(new Date().getUTCHours() + 12) % 24}:00`, duration: '1h' }] };
      Object.assign(spec.kubeadm, { version: '1.34.3', prefetchBandwidth: '100k' });
    });
    const downloadOn = async (host) => JSON.parse(await host.readFile(PATHS.prefetch));
    await eventually(() => downloadOn(worker), PATIENTLY);

    // At the first rate this would take hours.
    await pair.edit((spec) => (spec.kubeadm.prefetchBandwidth = '1G'));
    for (const host of [cp, worker, other])
      await eventually(async () => expect(await downloadOn(host)).toMatchObject({ isDone: true }), PATIENTLY);
    const images = await worker.run('ctr -n k8s.io images list -q');
    expect([images.includes('kube-proxy:v1.34.3'), images.includes('kube-apiserver')]).toEqual([true, false]);
    expect(await cp.run('kubeadm version -o short; pgrep -c apt || :; ls /var/lib')).toMatch(
      /^v1\.33\.4\n0\n(?![^]*metalflow-prefetch)/,
    );
    expect(await outsideThePool()).toEqual(before);
    site().lab.server.requests.length = 0;
  });

  chapter('goes on upgrading after the worker is killed, until the budget blocks the drain and is named', async () => {
    await cp.run(
      'for year in 2020 2021; do mkdir -p /etc/kubernetes/tmp/kubeadm-backup-etcd-$year-01-01-00-00-00; done',
    );
    expect(await m.cli(['expedite', 'pair'])).toMatchObject({ code: 0 });
    await untilKubeadmRuns(cp, 'upgrade apply');
    await m.worker.kill();
    await m.worker.start();

    // Under load the master's own drain may be overdue for a moment too.
    const message = await eventually(async () => {
      const { state } = await pair.reaches('DrainBlocked');
      expect(state.message).toContain('Node w-1');
      return state.message;
    }, PATIENTLY);
    expect(message).toMatch(/default\/web-\S+ may not be evicted.*keep-web/);
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.33.4', 'w-2': 'v1.33.4' });
    expect(await cp.run('ls /var/lib/metalflow/kubeadm/backups')).toMatch(/^upgrade-\w+\.tar\.gz\n$/);
  });

  chapter('resumes on that node once the budget is lifted, and has run each step once', async () => {
    await pair.kubectl('delete poddisruptionbudget keep-web --ignore-not-found');
    expect((await pair.reaches('Ready', { pass: ['DrainBlocked'] })).kubeadm.version).toBe('1.34.3');
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.34.3', 'w-2': 'v1.34.3' });
    expect(await pair.kubectl('get nodes')).not.toContain('SchedulingDisabled');
    expect(await pair.kubectl('get -n kube-system daemonset/kube-proxy pod/kube-apiserver-cp -o yaml')).not.toContain(
      'v1.33.4',
    );
    expect([await kubeadmCalls(cp, 'upgrade'), await kubeadmCalls(worker, 'upgrade')]).toEqual([1, 1]);
    expect((await cp.run('ls /etc/kubernetes/tmp')).match(/backup-etcd-\d+/g)).toEqual([
      expect.not.stringContaining('2020'),
    ]);
    const large = site().lab.server.requests.filter((request) => /GET \S*(\.deb$|\/k8s\/\S+\/blobs\/)/.test(request));
    expect(large).toEqual([]);
    await pair.deploy('client', 'cp');
    await pair.expectToReach('client', 'web');
    expect(await m.everythingRecorded()).not.toContain(PASSWORD);
  });

  aside("has kept the pool's settings through the upgrade", expectPoolOnlyOnItsNode);

  aside('is still hardened', async () => {
    expect(await failingItems([cp], [worker, other])).toEqual(KNOWN_FAILURES);
  });

  aside('shows no drift after it', () => expectNoDrift(pair));
});
