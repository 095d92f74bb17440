import { join } from 'node:path';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { NODES } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, LabCluster, nodeList, startWatchedNodes } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

describeWithKubernetesLab('a cluster that starts with one master', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let first, second, worker, grown;

  const nodesThroughKubeconfig = async () => {
    const api = new KubeApi(parseKubeconfig((await m.cli(['kubeconfig', 'grown'])).stdout));
    return (await eventually(() => api.list(NODES)).finally(() => api.close())).map(({ metadata }) => metadata.name);
  };

  chapter('stalls on a config that kubeadm refuses, and installs once that is mended', async () => {
    [first, second, worker] = await startWatchedNodes(site(), 3);
    const { config } = site().kubeadm();
    config.ClusterConfiguration.apiSever = {};
    grown = await new LabCluster(m, site(), 'grown', first).create({
      masters: nodeList({ 'cp-1': first }),
      workers: nodeList({ 'w-1': worker }),
      kubeadm: { config },
    });
    expect((await grown.reaches('KubeadmConfigInvalid')).state.message).toContain('apiSever');
    expect(await kubeadmCalls(first, 'config validate')).toBe(1);
    await grown.edit((spec) => delete spec.kubeadm.config.ClusterConfiguration.apiSever);
    await grown.reaches('Ready');
    await grown.deploy('web', 'w-1');
  });

  chapter('gains a virtual IP, a second master and new settings in one edit', async () => {
    const address = site().lab.segment.spareAddress();
    const workload = await grown.containersOf('-l app=web');
    await grown.edit(({ kubeadm, masters }) => {
      kubeadm.virtualIP = { address };
      kubeadm.config.ClusterConfiguration.apiServer = { extraArgs: [{ name: 'event-ttl', value: '2h' }] };
      kubeadm.config.KubeletConfiguration.maxPods = 42;
      masters.push(...nodeList({ 'cp-2': second }));
    });
    expect((await grown.reaches('Ready')).kubeadm.server).toBe(`https://${address}:6443`);
    expect(await nodesThroughKubeconfig()).toEqual(['cp-1', 'cp-2', 'w-1']);
    expect((await grown.get('nodes')).items.map(({ status }) => status.capacity.pods)).toEqual(['42', '42', '42']);
    for (const host of [first, second])
      expect(await host.run('ps -ww -o args -C kube-apiserver')).toContain('--event-ttl=2h');
    expect(await grown.containersOf('-l app=web')).toEqual(workload);
  });

  chapter('is set back to a backup while it runs, and its other master joins anew', async () => {
    const file = join(m.stack.folder, 'grown.tar.gz');
    expect(await m.cli(['backup', 'grown', '-o', file])).toMatchObject({ code: 0 });
    await grown.kubectl('delete deployment web --ignore-not-found');
    const restoring = m.cli(['restore', 'grown', file, '--yes', '--wait']);
    await grown.reaches('Restoring');
    await grown.reaches('Ready');
    expect(await restoring).toMatchObject({ code: 0 });
    expect(await grown.etcdMembers()).toEqual(['cp-1', 'cp-2']);
    expect([await kubeadmCalls(second, 'join'), await kubeadmCalls(worker, 'join')]).toEqual([2, 1]);
    await grown.expectToReach('web', 'web');
  });

  chapter('outlives the master that it was made on', async () => {
    await grown.edit((spec) => spec.masters.shift());
    await grown.reaches('Ready');
    grown.master = second;
    expect([await nodesThroughKubeconfig(), await grown.etcdMembers()]).toEqual([['cp-2', 'w-1'], ['cp-2']]);
    expect(await first.run('ls -A /var/lib/etcd')).toBe('');
    await grown.deploy('client', 'cp-2');
    await grown.expectToReach('web', 'client');
  });

  chapter("that host then takes a cluster with the user's own endpoint and packages, and no network", async () => {
    const kubeadm = {
      network: 'none',
      controlPlaneEndpoint: first.address,
      packageRepository: { useHostSources: true },
    };
    await first.run('apt-get -qy remove kubectl');
    const bare = await new LabCluster(m, site(), 'bare', first).create({ masters: nodeList({ solo: first }), kubeadm });
    await bare.reaches('Ready');
    expect(await bare.nodes()).toEqual({ solo: 'NotReady' });
    expect(await first.readFile('/etc/hosts')).not.toContain('metalflow');
  });
});
