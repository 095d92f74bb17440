import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { diskState, kubeadmCalls, nodeList, startWatchedNodes, untilKubeadmRuns } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { killWorker } from './bad-edits.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';

const KUBE_PROXY = '-n kube-system -l k8s-app=kube-proxy';

describeWithKubernetesLab('the life of a cluster', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter } = shareCluster(() => life);
  let cp, w1, w2, life, other, identity;

  const twoNodes = () => ({ masters: nodeList({ cp }), workers: nodeList({ 'w-1': w1 }) });
  const secretOf = (name) => m.api.get(SECRETS, { namespace: 'default', name: `${name}-kubeconfig` });
  const isRetained = async (host) =>
    (await m.api.list(HOST_RECORDS)).some(({ spec }) => spec.endpoint === `${host.address}:22` && spec.retained);
  const kubeletPids = () =>
    Promise.all([cp, w1].map((host) => host.run('systemctl show -p MainPID kubelet containerd')));
  const installs = (host) => kubeadmCalls(host, 'init --config');

  chapter('an install outlives a dead worker in preparation, init and join, and a cut link in init', async () => {
    [cp, w1] = await startWatchedNodes(site(), 2);
    await Promise.all([cp.run('touch /run/hold-init'), w1.run('touch /run/hold-join')]);
    life = await new BriskCluster(m, site(), 'life', cp).create(twoNodes());

    await eventually(() => cp.run('grep -q "Changing packages" /var/lib/metalflow/commands/apt/latest/output'), {
      ...PATIENTLY,
      intervalMs: 200,
    });
    await killWorker(m);

    await untilKubeadmRuns(cp, 'init');
    const firstCa = await eventually(
      () => cp.run('grep -q END /etc/kubernetes/pki/ca.crt; cat /etc/kubernetes/pki/ca.crt'),
      PATIENTLY,
    );
    await cp.unplug();
    await eventually(() => expect(m.worker.output()).toContain('lost the connection'), PATIENTLY);
    await cp.plugIn();
    await killWorker(m);
    await cp.run('rm /run/hold-init');

    await untilKubeadmRuns(w1, 'join');
    await m.worker.kill();
    await w1.run('rm /run/hold-join');
    await m.worker.start();

    ({ identity } = (await life.reaches('Ready')).kubeadm);
    expect(await life.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.34.3' });
    for (const host of [cp, w1]) {
      expect(await host.readFile('/etc/kubernetes/pki/ca.crt')).toBe(firstCa);
      const aptSteps = await host.run('grep -h "^== " /var/lib/metalflow/commands/apt/run-*/output');
      expect(aptSteps.match(/(Changing|Holding) packages/g)).toEqual(['Changing packages', 'Holding packages']);
      expect(await kubeadmCalls(host, 'reset')).toBe(0);
    }
    expect([await installs(cp), await kubeadmCalls(w1, 'join')]).toEqual([1, 1]);
  });

  chapter('the cluster and its routes come back after both hosts restart', async () => {
    await Promise.all([life.deploy('here', 'cp'), life.deploy('there', 'w-1')]);
    await Promise.all([cp.restart(), w1.restart()]);
    await life.expectToReach('here', 'there');
    await life.expectToReach('there', 'here');
    // Pods that start before their API server is up may be restarted once more.
    await life.kubectl('wait --for condition=Ready --all pods --all-namespaces --timeout 150s');
  });

  chapter('a worker with Debian 13 is added while all else keeps running, and gets its Software', async () => {
    [w2] = await startWatchedNodes(site(), 1, { system: 'debian-13' });
    const software = { namespace: 'default', name: 'tools' };
    await m.api.create(SOFTWARES, {
      metadata: { ...software, labels: { cluster: 'life' } },
      spec: { workerSoftware: ['tree'] },
    });
    await m.reaches(SOFTWARES, software, 'Ready', PATIENTLY);
    const running = async () => [
      await kubeletPids(),
      await life.containersOf(''),
      await cp.readFile('/var/log/kubeadm-calls'),
    ];
    const before = await running();

    await life.edit((spec) => spec.workers.push(...nodeList({ 'w-2': w2 })));
    await life.reaches('Ready');
    expect(await running()).toEqual(before);
    await eventually(() => w2.run('tree --version'), PATIENTLY);
    await life.deploy('newcomer', 'w-2');
    await life.expectToReach('there', 'newcomer');
  });

  chapter('it is removed, and another cluster takes it, though its first init fails half-way', async () => {
    const drop = (spec) => spec.workers.pop();
    expect(await life.plan(drop)).toMatch(/Drain w-2 \(its pods are evicted\)[^]*Reset w-2[^]*Delete the Node w-2/);
    await life.edit(drop);
    await life.reaches('Ready');
    expect(Object.keys(await life.nodes())).toEqual(['cp', 'w-1']);
    expect(await w1.run('ip route')).not.toContain(w2.address);
    expect(await w2.run('ctr -n k8s.io tasks list -q; ls -A /etc/kubernetes/pki; grep metalflow /etc/hosts || :')).toBe(
      '',
    );
    expect(await isRetained(w2)).toBe(false);

    await w2.run('touch /run/fail-init');
    other = await new BriskCluster(m, site(), 'other', w2).create({
      masters: nodeList({ solo: w2 }),
      deletionPolicy: 'Reset',
    });
    expect((await other.reaches('Ready')).kubeadm.identity).not.toBe(identity);
    expect(await installs(w2)).toBe(2);
    await other.deploy('solo', 'solo');
    await other.expectToReach('solo', 'solo');
    await other.delete();
    await w2.stop();
  });

  chapter('Retain leaves the cluster running, and no other cluster may write to its hosts', async () => {
    const before = await life.containersOf(KUBE_PROXY);
    await life.delete();
    expect([await isRetained(cp), await isRetained(w1)]).toEqual([true, true]);
    expect((await m.cli(['kubeconfig', 'life'])).stdout).toContain(`https://${cp.address}:6443`);

    const disk = await diskState(w1);
    const thief = await new BriskCluster(m, site(), 'thief', w1).create({
      masters: nodeList({ cp: w1 }),
      deletionPolicy: 'Reset',
    });
    expect((await thief.reaches('HostHoldsAnotherCluster')).state.message).toContain('default/life');
    await thief.delete();
    expect(await diskState(w1)).toBe(disk);
    expect(await life.containersOf(KUBE_PROXY)).toEqual(before);
  });

  chapter('a Provisioning that is made again takes its cluster back, with an empty Temporal database', async () => {
    const before = await kubeletPids();
    await m.stack.restartTemporal({ keepDatabase: false });
    await life.create(twoNodes());
    expect((await life.reaches('Ready')).kubeadm.identity).toBe(identity);
    expect([await installs(cp), await kubeletPids()]).toEqual([1, before]);
  });

  chapter('it is taken back with no reinstall once its lost Secret is made again from the archive', async () => {
    const metadata = { namespace: 'default', name: 'life-kubeconfig' };
    const file = join(m.stack.folder, 'life.tar.gz');
    expect(await m.cli(['backup', 'life', '-o', file])).toMatchObject({ code: 0 });
    await life.delete();
    await m.api.delete(SECRETS, metadata);
    await life.create({ ...twoNodes(), deletionPolicy: 'Reset' });
    await life.reaches('HostHoldsAnotherCluster');

    const value = execFileSync('tar', ['-xzOf', file, 'admin.conf'], { encoding: 'utf8' });
    await m.api.create(SECRETS, { metadata, data: secretData({ value }) });
    expect((await life.reaches('Ready', { pass: ['HostHoldsAnotherCluster'] })).kubeadm.identity).toBe(identity);
    expect((await m.cli(['kubeconfig', 'life'])).stdout).toContain(`https://${cp.address}:6443`);
    expect(await installs(cp)).toBe(1);
  });

  chapter('Reset frees its hosts, and removes its Secret', async () => {
    await life.delete();
    expect(await secretOf('life')).toBeUndefined();
    expect([await isRetained(cp), await isRetained(w1)]).toEqual([false, false]);
  });
});
