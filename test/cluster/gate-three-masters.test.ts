import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, startWatchedNodes } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { BAD_EDITS, expectRollback, hostsWith, killWorker, undoEdit } from './bad-edits.js';
import { watchApi } from './watch-api.js';

describeWithKubernetesLab('bad edits to a cluster with three masters', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let hosts, spare, trio, stopWatching;
  afterAll(() => stopWatching?.());

  chapter('the cluster comes up', async () => {
    [spare, ...hosts] = await startWatchedNodes(site(), 4);
    trio = await new LabCluster(m, site(), 'triple', hosts[0]).create({
      masters: nodeList({ 'cp-1': hosts[0], 'cp-2': hosts[1], 'cp-3': hosts[2] }),
      kubeadm: { virtualIP: { address: site().lab.segment.spareAddress() } },
    });
    await trio.reaches('Ready');
    stopWatching = watchApi((await m.cli(['kubeconfig', 'triple'])).stdout);
  });

  for (const process of Object.keys(BAD_EDITS)) {
    chapter(`a setting that kills ${process} is put back, also when the worker is killed in between`, async () => {
      await expectRollback(trio, hosts, process);
      await undoEdit(trio);
      await expectRollback(trio, hosts, process, () => killWorker(m));
      if (process !== 'kube-proxy') await undoEdit(trio);
    });
  }

  chapter('a node that joins during the stall gets the good settings', async () => {
    await trio.edit((spec) => (spec.workers = nodeList({ 'w-1': spare })));
    await trio.reaches('ChangeRolledBack');
    expect((await trio.nodes())['w-1']).toBe('v1.34.3');
    await trio.kubectl('rollout status -n kube-system daemonset/kube-proxy --timeout 150s');
    expect(await hostsWith([spare], 'kube-proxy')).toEqual([]);
    await undoEdit(trio);
  });

  chapter('a good flag restarts each API server in turn, and the API has answered throughout', async () => {
    await trio.edit(
      ({ kubeadm }) =>
        (kubeadm.config.ClusterConfiguration.apiServer = { extraArgs: [{ name: 'event-ttl', value: '2h' }] }),
    );
    await trio.reaches('Ready');
    for (const host of hosts) expect(await host.run('ps -ww -o args -C kube-apiserver')).toContain('--event-ttl=2h');
    const { answers, failures } = await stopWatching();
    expect(failures).toEqual([]);
    expect(answers).toBeGreaterThan(0);
  });
});
