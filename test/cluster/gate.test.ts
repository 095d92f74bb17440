import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { diffOf, expectNoDrift, untilDriftedIs } from './drift.js';
import { shareCluster } from './shared-cluster.js';
import { expectRollback, hostsWith, killWorker, undoEdit } from './bad-edits.js';

const ADMIN = 'kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s';
const API_MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';
const CONTAINERD_CONFIG = '/etc/containerd/config.toml';

describeWithKubernetesLab('bad edits and hand edits of a cluster with one master', () => {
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

  aside('it shows no drift after its install', () => expectNoDrift(edge));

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

  aside(
    'a manifest that was broken by hand is written again, though the kubelet has started without the API',
    async () => {
      await cp.run(`sed -i s/--secure-port/--secure-prot/ ${API_MANIFEST}`);
      await eventually(async () => expect((await cp.attempt('pgrep -x kube-apiserver')).stdout).toBe(''), PATIENTLY);
      await cp.run('systemctl restart kubelet');
      await edge.lookAgain();
      await edge.reaches('Ready');
      expect(await cp.run('cat /var/lib/metalflow/kubeadm/replaced-manifests/*')).toContain('--secure-prot');
    },
  );

  aside('it shows no drift after those rollbacks and that repair', () => expectNoDrift(edge));

  /** What the running API server, kubelet and containerd do. */
  const inForce = async () => ({
    anyoneMay: (await cp.attempt(`${ADMIN} auth can-i delete nodes --as nobody`)).stdout.trim(),
    maxPods: (await edge.get('node w-1')).status.capacity.pods,
    sandbox: /pause:[\d.]+/.exec(await worker.run('containerd config dump'))[0],
  });
  const HAND_EDITS = { anyoneMay: 'yes', maxPods: '7', sandbox: 'pause:3.10' };

  chapter("a static pod, the kubelet's configuration and containerd's are edited by hand", async () => {
    await edge.edit((spec) => (spec.health = { interval: '15s' }));
    await edge.reaches('Ready');
    await worker.run(`set -e
      sed -i s/pause:3.10.1/pause:3.10/ ${CONTAINERD_CONFIG}
      echo 'maxPods: 7' >>/var/lib/kubelet/config.yaml
      systemctl restart containerd kubelet`);
    await cp.run(`sed s/=Node,RBAC/=AlwaysAllow/ ${API_MANIFEST} >/root/edited && mv /root/edited ${API_MANIFEST}`);
    await eventually(async () => expect(await inForce()).toEqual(HAND_EDITS), PATIENTLY);
  });

  aside('a health check notices', () => untilDriftedIs(edge, 'True'));

  aside('`diff` names each, and an inspection leaves them in force', async () => {
    const { code, rows } = await diffOf(edge);
    expect([code, rows.toSorted()]).toEqual([
      1,
      [
        ['cp', 'kube-apiserver', '--authorization-mode', 'Node,RBAC -> AlwaysAllow'],
        ['w-1', 'containerd', expect.stringContaining('sandbox'), expect.stringMatching(/:3\.10\.1 -> .*:3\.10$/)],
        ['w-1', 'kubelet', 'maxPods', '110 -> 7'],
      ],
    ]);
    await edge.lookAgain();
    await edge.reaches('Ready');
    await untilDriftedIs(edge, 'True');
    expect(await inForce()).toEqual(HAND_EDITS);
  });

  chapter('`reprovision` repairs them', async () => {
    const containerd = () => worker.run('pgrep -x containerd');
    const before = await containerd();
    expect(await m.cli(['reprovision', 'single', '--wait'])).toMatchObject({ code: 0 });
    await eventually(async () =>
      expect(await inForce()).toEqual({ anyoneMay: 'no', maxPods: '110', sandbox: 'pause:3.10.1' }),
    );
    expect(await containerd()).not.toBe(before);
    await expectNoDrift(edge);
  });
});
