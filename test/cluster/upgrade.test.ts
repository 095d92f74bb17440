import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, startWatchedNodes, untilKubeadmRuns } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { startProxy } from '../support/proxy.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';

const PASSWORD = 'correct-horse-battery';

describeWithKubernetesLab('a two-node cluster on 1.33, behind a proxy', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter } = shareCluster(() => pair);
  let cp, worker, pair, proxy;
  afterAll(() => proxy?.stop());

  chapter('gets its packages and images through the proxy', async () => {
    [cp, worker] = await startWatchedNodes(site(), 2);
    proxy = await startProxy(site().lab.segment.gateway, `site:${PASSWORD}`);
    const data = secretData({ HTTP_PROXY: proxy.url, HTTPS_PROXY: `${proxy.url}\n` });
    await m.api.create(SECRETS, { metadata: { namespace: 'default', name: 'proxy' }, data });
    pair = await new BriskCluster(m, site(), 'pair', cp).create({
      masters: nodeList({ cp }),
      workers: nodeList({ 'w-1': worker }),
      kubeadm: { version: '1.33.4', drainTimeout: '30s', proxy: { secretName: 'proxy' } },
    });
    await pair.reaches('Ready');
    for (const client of [/APT.*registry\.lab/, /^Go.*registry\.lab/])
      expect(proxy.clients).toContainEqual(expect.stringMatching(client));
    expect(await cp.run('cat /etc/kubernetes/manifests/*; systemctl show containerd')).not.toContain(PASSWORD);
  });

  chapter('shows the upgrade with its downtime before it is made', async () => {
    await pair.deploy('web', 'w-1');
    const spec = { minAvailable: 1, selector: { matchLabels: { app: 'web' } } };
    await pair.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'keep-web' }, spec });

    expect(await pair.plan((edit) => (edit.kubeadm.version = '1.34.3'))).toMatch(
      /Take an etcd snapshot[^]*Upgrade the control plane on cp to 1\.34\.3 \(the API is down[^]*Upgrade w-1 to 1\.34\.3 \(pods are evicted[^]*The drain of w-1 cannot end.*keep-web/,
    );
  });

  chapter('goes on upgrading after the worker is killed, until the budget blocks the drain and is named', async () => {
    await cp.run(
      'for year in 2020 2021; do mkdir -p /etc/kubernetes/tmp/kubeadm-backup-etcd-$year-01-01-00-00-00; done',
    );
    await pair.edit((spec) => (spec.kubeadm.version = '1.34.3'));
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
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.33.4' });
    expect(await cp.run('ls /var/lib/metalflow/kubeadm/backups')).toMatch(/^upgrade-\w+\.tar\.gz\n$/);
  });

  chapter('resumes on that node once the budget is lifted, and has run each step once', async () => {
    await pair.kubectl('delete poddisruptionbudget keep-web --ignore-not-found');
    expect((await pair.reaches('Ready', { pass: ['DrainBlocked'] })).kubeadm.version).toBe('1.34.3');
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.34.3' });
    expect(await pair.kubectl('get nodes')).not.toContain('SchedulingDisabled');
    expect(await pair.kubectl('get -n kube-system daemonset/kube-proxy pod/kube-apiserver-cp -o yaml')).not.toContain(
      'v1.33.4',
    );
    expect([await kubeadmCalls(cp, 'upgrade'), await kubeadmCalls(worker, 'upgrade')]).toEqual([1, 1]);
    expect((await cp.run('ls /etc/kubernetes/tmp')).match(/backup-etcd-\d+/g)).toEqual([
      expect.not.stringContaining('2020'),
    ]);
    await pair.deploy('client', 'cp');
    await pair.expectToReach('client', 'web');
    expect(await m.everythingRecorded()).not.toContain(PASSWORD);
  });
});
