import { join } from 'node:path';
import { stringify } from 'yaml';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';
import { addSshSecret, draft, expectOwnSettings, stateOfHosts } from './adopted.js';
import { buildByHand, setUpNetwork } from './by-hand.js';

const DAY = 86_400_000;

describeWithKubernetesLab('a master and a worker that kubeadm built, with cgroupfs and no endpoint', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => pair);
  let cp, worker, newcomer, pair, before, drafted;
  const apply = (input) => m.cli(['apply', '-f', '-'], { input });

  chapter('are described by `adopt`, which writes nothing', async () => {
    [cp, worker] = await site().startNodes(2);
    await buildByHand(site(), { masters: { cp }, workers: { 'w-1': worker }, cgroupDriver: 'cgroupfs' });
    pair = new BriskCluster(m, site(), 'pair', cp);
    await pair.deploy('web', 'w-1');
    before = await stateOfHosts([cp, worker]);

    const key = ['-i', site().lab.privateKeyFile];
    expect((await m.cli(['adopt', worker.address, ...key])).stderr).toContain('is not a master');
    drafted = await draft(m, [cp.address, '--name', 'pair', ...key]);
    expect(drafted.stderr.trim().split('\n')).toEqual([expect.stringContaining('cannot gain masters')]);
    expect(drafted.manifest.spec).toMatchObject({
      masters: nodeList({ cp }),
      workers: [{ 'w-1': { address: worker.address, labels: { 'example.com/rack': 'r7' } } }],
      kubeadm: { version: '1.33.4', network: 'none', config: { KubeletConfiguration: { maxPods: 77 } } },
    });
    for (const host of [cp, worker]) expect((await host.attempt('ls /var/lib/metalflow')).code).not.toBe(0);
  });

  chapter('are refused with a wrong identity', async () => {
    await addSshSecret(m, site());
    const wrong = structuredClone(drafted.manifest);
    wrong.spec.kubeadm.adopt.identity = `sha256:${'0'.repeat(64)}`;
    expect(await apply(stringify(wrong))).toMatchObject({ code: 0 });
    await pair.reaches('AdoptionRefused');
    for (const host of [cp, worker]) expect((await host.attempt('ls /var/lib/metalflow/kubeadm')).code).not.toBe(0);
  });

  chapter('are adopted through a killed worker, with no restart and no changed file', async () => {
    const plan = await m.cli(['plan', '-f', '-'], { input: drafted.stdout });
    expect(plan.stdout + plan.stderr).toMatch(/Adopt the cluster that runs on[^]*The first change/);
    expect(await apply(drafted.stdout)).toMatchObject({ code: 0 });
    await cp.run("timeout 120 sh -c 'until [ -d /var/lib/metalflow/kubeadm ]; do sleep 0.05; done'");
    await m.worker.kill();
    await m.worker.start();
    await pair.reaches('Ready', { pass: ['AdoptionRefused'] });
    await pair.lookAgain();
    await pair.reaches('Ready');
    expect(await stateOfHosts([cp, worker])).toEqual(before);
    expect((await m.cli(['kubeconfig', 'pair'])).stdout).toContain(`https://${cp.address}:6443`);
  });

  aside('show no drift once adopted', () => expectNoDrift(pair));

  chapter('take a new worker, and say that it needs their own network', async () => {
    newcomer = await site().startNode();
    await pair.edit((spec) => spec.workers.push(...nodeList({ 'w-2': newcomer })));
    await eventually(
      async () => expect(JSON.stringify((await pair.read()).status)).toContain('adopted with its own pod network'),
      PATIENTLY,
    );
    await setUpNetwork([cp, worker, newcomer]);
    await pair.reaches('Ready');
    await pair.deploy('fresh', 'w-2');
    await pair.expectToReach('fresh', 'web');
    await pair.edit((spec) => spec.workers.pop());
    await pair.reaches('Ready');
    await newcomer.stop();
  });

  chapter('keep all their own settings through an upgrade', async () => {
    await pair.edit((spec) => (spec.kubeadm.version = '1.34.3'));
    await pair.reaches('Ready');
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.34.3' });
    await expectOwnSettings(pair, [cp], 'w-1');
    expect(await worker.readFile('/var/lib/kubelet/config.yaml')).toContain('cgroupDriver: cgroupfs');
    await pair.kubectl('rollout status deployment/web --timeout 150s');
    await pair.expectToReach('web', 'web');
  });

  aside('show no drift after it', () => expectNoDrift(pair));

  aside('renew their certificates', async () => {
    await cp.run(`sed 's/"kind":"ClusterConfiguration"/&,"certificateValidityPeriod":"48h"/' /root/init.yaml >/run/short.yaml
      kubeadm certs renew apiserver --config /run/short.yaml`);
    expect((await cp.attempt('kubeadm certs check-expiration | grep -E "^apiserver .* (47h|1d) "')).code).toBe(0);
    await pair.lookAgain();
    const { kubeadm } = await pair.reaches('Ready');
    expect(Date.parse(kubeadm.certificatesExpireAt) - Date.now()).toBeGreaterThan(360 * DAY);
    expect((await cp.attempt('kubeadm certs check-expiration | grep -E "^apiserver .* 36.d "')).code).toBe(0);
    await expectOwnSettings(pair, [cp], 'w-1');
  });

  chapter('come back from a backup after the master is wiped', async () => {
    const file = join(m.stack.folder, 'pair.tar.gz');
    expect(await m.cli(['backup', 'pair', '-o', file])).toMatchObject({ code: 0 });
    await cp.wipe();
    await setUpNetwork([cp, worker]);
    await pair.lookAgain();
    await pair.reaches('HostKeyChanged');
    expect(await m.cli(['trust', 'pair', 'cp'])).toMatchObject({ code: 0 });
    await pair.reaches('ClusterLost', { pass: ['HostKeyChanged'] });
    expect(await m.cli(['restore', 'pair', file, '--yes'])).toMatchObject({ code: 0 });
    await pair.reaches('Ready', { pass: ['ClusterLost'] });
    await expectOwnSettings(pair, [cp], 'w-1');
  });
});
