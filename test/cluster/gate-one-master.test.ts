import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, SLOWLY, startWatchedNodes } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { BAD_EDITS, expectRollback, hostsWith, killWorker, undoEdit } from './bad-edits.js';

describeWithKubernetesLab('bad edits to a cluster with one master', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let cp, worker, spare, hosts, edge;

  chapter('a setting that kills the kubelet stops at the worker, and a node that joins gets the good one', async () => {
    [cp, worker, spare] = await startWatchedNodes(site(), 3);
    edge = await new LabCluster(m, site(), 'single', cp).create({
      masters: nodeList({ cp }),
      workers: nodeList({ 'w-1': worker }),
    });
    await edge.reaches('Ready');
    await expectRollback(edge, [cp, worker], 'kubelet');
    expect((await edge.reaches('ChangeRolledBack')).state.message).toMatch(/^w-1 did not come back/);

    await edge.edit((spec) => spec.workers.push(...nodeList({ 'w-2': spare })));
    await edge.reaches('ChangeRolledBack');
    hosts = [cp, worker, spare];
    expect((await edge.nodes())['w-2']).toBe('v1.34.3');
    expect(await hostsWith(hosts, 'kubelet')).toEqual([]);
    await undoEdit(edge);
  });

  for (const process of ['kube-apiserver', 'kube-proxy']) {
    chapter(`a setting that kills ${process} is put back`, async () => {
      await expectRollback(edge, hosts, process);
      await undoEdit(edge);
    });
  }

  for (const process of Object.keys(BAD_EDITS)) {
    chapter(`${process} is put back though the worker is killed in between`, async () => {
      await expectRollback(edge, hosts, process, () => killWorker(m));
      await undoEdit(edge);
    });
  }

  chapter("the host's own timer puts the files back while no worker runs", async () => {
    await edge.edit((spec) => (spec.kubeadm.nodeTimeout = '30s'));
    await expectRollback(edge, hosts, 'kubelet', async () => {
      await m.worker.kill();
      await eventually(async () => expect(await hostsWith(hosts, 'kubelet')).toEqual([]), SLOWLY);
      await m.worker.start();
    });
    await edge.edit((spec) => delete spec.kubeadm.nodeTimeout);
    await undoEdit(edge);
  });

  chapter('an edit that drops a worker and has an unknown setting does nothing, and plan says so', async () => {
    const edit = ({ workers, kubeadm }) => {
      workers.pop();
      kubeadm.config.KubeletConfiguration.maxPodz = 50;
      kubeadm.config.JoinConfiguration = { nodeRegistration: { ignorePreflightErrors: ['NumCPU'] } };
    };
    expect(await edge.plan(edit)).toMatch(/KubeadmConfigInvalid[^]*maxPodz/);
    await edge.edit(edit);
    await edge.reaches('KubeadmConfigInvalid');
    expect(Object.keys(await edge.nodes())).toEqual(['cp', 'w-1', 'w-2']);
    await edge.edit((spec) => delete spec.kubeadm.config.KubeletConfiguration.maxPodz);
    await edge.reaches('Ready');
    expect(Object.keys(await edge.nodes())).toEqual(['cp', 'w-1']);
  });

  chapter('a manifest that was broken by hand is written again', async () => {
    await cp.run("sed -i 's/--secure-port/--secure-prot/' /etc/kubernetes/manifests/kube-apiserver.yaml");
    await eventually(async () => expect((await cp.attempt('pgrep -x kube-apiserver')).stdout).toBe(''), SLOWLY);
    await edge.lookAgain();
    await edge.reaches('Ready');
    expect(await cp.run('cat /var/lib/metalflow/kubeadm/replaced-manifests/*')).toContain('--secure-prot');
  });

  chapter(
    'the key that Secrets are encrypted with comes back with a backup, and so does a good kube-proxy setting',
    async () => {
      const path = '/etc/kubernetes/pki/secrets.yaml';
      const providers = [
        { aescbc: { keys: [{ name: 'one', secret: randomBytes(32).toString('base64') }] } },
        { identity: {} },
      ];
      const resources = [{ resources: ['secrets'], providers }];
      await cp.writeFile(
        path,
        JSON.stringify({ apiVersion: 'apiserver.config.k8s.io/v1', kind: 'EncryptionConfiguration', resources }),
      );
      await edge.edit(({ kubeadm: { config } }) => {
        config.ClusterConfiguration.apiServer = { extraArgs: [{ name: 'encryption-provider-config', value: path }] };
        config.KubeProxyConfiguration.configSyncPeriod = '16m0s';
      });
      await edge.reaches('Ready');
      await edge.kubectl('create secret generic precious --from-literal=note=kept');
      const file = join(m.stack.folder, 'single.tar.gz');
      expect(await m.cli(['backup', 'single', '-o', file])).toMatchObject({ code: 0 });

      await cp.run(`rm ${path}`);
      expect(await m.cli(['restore', 'single', file, '--yes'])).toMatchObject({ code: 0 });
      await edge.reaches('Restoring');
      await edge.reaches('Ready');
      expect(atob((await edge.get('secret precious')).data.note)).toBe('kept');
      expect(await edge.kubectl('get -n kube-system configmap kube-proxy -o yaml')).toContain('16m0s');
    },
  );
});
