import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';
import { expectRollback, hostsWith, killWorker, undoEdit } from './bad-edits.js';

describeWithKubernetesLab('bad edits to a cluster with one master', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => edge);
  let cp, worker, hosts, edge;

  chapter('the cluster comes up', async () => {
    [cp, worker] = hosts = await site().startNodes(2);
    edge = await new BriskCluster(m, site(), 'single', cp).create({
      masters: nodeList({ cp }),
      workers: nodeList({ 'w-1': worker }),
    });
    await edge.reaches('Ready');
  });

  aside("a setting that kills the kubelet is put back by the host's own timer while no worker runs", async () => {
    await edge.edit((spec) => (spec.kubeadm.nodeTimeout = '30s'));
    await expectRollback(edge, hosts, 'kubelet', async () => {
      await m.worker.kill();
      await eventually(async () => expect(await hostsWith(hosts, 'kubelet')).toEqual([]), PATIENTLY);
      await m.worker.start();
    });
    expect((await edge.reaches('ChangeRolledBack')).state.message).toMatch(/^w-1 did not come back/);
    await edge.edit((spec) => delete spec.kubeadm.nodeTimeout);
    await undoEdit(edge);
  });

  for (const process of ['kube-proxy', 'kube-apiserver']) {
    aside(`a setting that kills ${process} is put back, though the worker is killed in between`, async () => {
      await expectRollback(edge, hosts, process, () => killWorker(m));
      await undoEdit(edge);
    });
  }

  aside('a manifest that was broken by hand is written again', async () => {
    await cp.run("sed -i 's/--secure-port/--secure-prot/' /etc/kubernetes/manifests/kube-apiserver.yaml");
    await eventually(async () => expect((await cp.attempt('pgrep -x kube-apiserver')).stdout).toBe(''), PATIENTLY);
    await edge.lookAgain();
    await edge.reaches('Ready');
    expect(await cp.run('cat /var/lib/metalflow/kubeadm/replaced-manifests/*')).toContain('--secure-prot');
  });
});
