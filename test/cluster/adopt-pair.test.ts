import { join } from 'node:path';
import { X509Certificate } from 'node:crypto';
import { parse, stringify } from 'yaml';
import { causeIn } from '../../domain/node/log-cause.js';
import { folderOf } from '../../domain/ssh/detached.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { backUpNow } from '../support/private-servers.js';
import { addSshSecret, draft, expectOwnSettings, stateOfHosts } from './adopted.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { buildByHand, OLD_GATE, OWN_PORT, setUpNetwork } from './by-hand.js';
import { failingItems, KNOWN_FAILURES } from './cis.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';

const DAY = 86_400_000;
const KUBELET_LOGIN = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const INSTALLED_AND_RUNNING = `dpkg-query -W; cat /etc/apt/sources.list.d/* /etc/containerd/config.toml /etc/kubernetes/manifests/*
  ls -d /var/lib/metalflow*; pgrep -x 'kubelet|containerd|etcd|kube-apiserver'`;
/** Stands for a fault that no trial can see. */
const PASSES_KUBELET_TRIAL = '#!/bin/sh\ncase $* in *exit-on-lock*) exit ;; esac\nexec /usr/bin/unshare "$@"\n';

describeWithKubernetesLab('a master and a worker that kubeadm built, with a layout of their own', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => pair);
  let cp, worker, newcomer, pair, before, drafted;
  const apply = (input) => m.cli(['apply', '-f', '-'], { input });

  chapter('are described by `adopt`, which writes nothing', async () => {
    [cp, worker] = await site().startNodes(2);
    await buildByHand(site(), {
      masters: { cp },
      workers: { 'w-1': worker },
      cgroupDriver: 'cgroupfs',
      isUnusual: true,
    });
    pair = new BriskCluster(m, site(), 'pair', cp);
    await pair.kubectl('-n kube-system set resources deployment/coredns --limits memory=333Mi');
    await pair.kubectl('-n kube-system set env daemonset/kube-proxy OWN=kept');
    for (const name of ['deployment/coredns', 'daemonset/kube-proxy'])
      await pair.kubectl(`-n kube-system rollout status ${name}`);
    await pair.deploy('web', 'w-1');
    before = await stateOfHosts([cp, worker]);

    const key = ['-i', site().lab.privateKeyFile];
    expect((await m.cli(['adopt', worker.address, ...key])).stderr).toContain('is not a master');
    drafted = await draft(m, [cp.address, '--name', 'pair', ...key]);
    expect(drafted.stderr.trim().split('\n')).toEqual([expect.stringContaining('cannot gain masters')]);
    expect(drafted.manifest.spec.masters[0].cp.hostKey).toBe(await cp.hostKey());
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
    expect((await m.cli(['kubeconfig', 'pair'])).stdout).toContain(`https://${cp.address}:${OWN_PORT}`);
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

  aside('get a new certificate for a kubelet whose own has expired', async () => {
    const login = '--client-name system:node:w-1 --org system:nodes --validity-period 1s --config /root/init.yaml';
    const [{ user }] = parse(await cp.run(`kubeadm kubeconfig user ${login}`)).users;
    await worker.writeFile(KUBELET_LOGIN, atob(user['client-certificate-data']) + atob(user['client-key-data']), 0o600);
    await worker.run('sleep 2; systemctl restart kubelet');
    await eventually(async () =>
      expect(causeIn(await worker.run('journalctl -o cat -n 6 _SYSTEMD_UNIT=kubelet.service'))).toContain('is expired'),
    );
    await pair.lookAgain();
    await pair.reaches('Ready');
    const { validTo } = new X509Certificate(await worker.readFile(KUBELET_LOGIN));
    expect(Date.parse(validTo) - Date.now()).toBeGreaterThan(360 * DAY);
  });

  chapter(
    'are refused an upgrade with a feature gate that the next version lacks, before anything changes',
    async () => {
      const state = () => Promise.all([cp, worker].map((host) => host.run(INSTALLED_AND_RUNNING)));
      const upgrade = (spec) => (spec.kubeadm.version = '1.34.3');
      const earlier = await state();
      expect(await pair.plan(upgrade)).toMatch(new RegExp(`kubelet said: panic.*${OLD_GATE}`));
      await pair.edit(upgrade);
      expect((await pair.reaches('UpgradeRefused')).state.message).toMatch(
        new RegExp(`kubelet said: panic.*${OLD_GATE}`),
      );

      for (const host of [cp, worker]) await host.writeFile('/usr/local/bin/unshare', PASSES_KUBELET_TRIAL, 0o755);
      await pair.lookAgain();
      expect((await pair.reaches('UpgradeRefused')).state.message).toMatch(
        new RegExp(`kube-scheduler said.*${OLD_GATE}`),
      );
      expect(await state()).toEqual(earlier);
    },
  );

  chapter('get their old kubelet again if the new one panics all the same', async () => {
    await pair.edit(({ kubeadm }) => delete kubeadm.config.ClusterConfiguration.scheduler);
    const { message } = (await pair.reaches('UpgradeRolledBack')).state;
    expect(message).toMatch(new RegExp(`^cp .*goes back to 1\\.33\\.4[^]*panic.*${OLD_GATE}[^\\n]*$`));
    expect(await pair.nodes()).toEqual({ cp: 'v1.33.4', 'w-1': 'v1.33.4' });
    expect(await pair.kubectl('get nodes')).not.toContain('SchedulingDisabled');
  });

  chapter('are mended by an edit alone when the upgrade has broken them, and keep all their own settings', async () => {
    const key = site().kubeadm().packageRepository.keyUrl.replace('{minor}', '1.34');
    await cp.run(`set -e; curl -fsSo /etc/apt/keyrings/kubernetes.asc ${key}
      sed -i s/v1.33/v1.34/ /etc/apt/sources.list.d/kubernetes.list; apt-get -q update
      apt-get -qy --allow-change-held-packages install kubelet=1.34.3-1.1 kubectl=1.34.3-1.1; systemctl restart kubelet`);
    await eventually(async () => expect((await cp.attempt('systemctl is-active kubelet')).code).not.toBe(0));
    await pair.edit(({ kubeadm }) => delete kubeadm.config.KubeletConfiguration.featureGates);
    await pair.reaches('Ready');
    const addOns = await pair.kubectl('-n kube-system get deployment/coredns daemonset/kube-proxy -o yaml');
    expect(addOns).toMatch(/coredns:v1\.12\.1[^]*memory: 333Mi[^]*value: kept[^]*kube-proxy:v1\.34\.3/);
    expect(await worker.readFile('/etc/containerd/config.toml')).toContain('/usr/lib/cni');
    expect(await pair.nodes()).toEqual({ cp: 'v1.34.3', 'w-1': 'v1.34.3' });
    await expectOwnSettings(pair, [cp], 'w-1');
    expect(await worker.readFile('/var/lib/kubelet/config.yaml')).toContain('cgroupDriver: cgroupfs');
    await pair.kubectl('rollout status deployment/web --timeout 150s');
    await pair.expectToReach('web', 'web');
  });

  aside('show no drift after it', () => expectNoDrift(pair));

  aside('get daily backups unasked, and are hardened when their spec says so', async () => {
    expect((await backUpNow(pair, PATIENTLY)).backupError).toBeUndefined();
    expect(await failingItems([cp], [worker])).toContain('1.2.5');
    await pair.edit((spec) => (spec.kubeadm.hardening = true));
    await pair.reaches('Ready');
    expect(await failingItems([cp], [worker])).toEqual(KNOWN_FAILURES);
    await expectOwnSettings(pair, [cp], 'w-1');
    await pair.expectToReach('web', 'web');
  });

  chapter("come back from etcd's data on disk after the master is wiped", async () => {
    const file = join(m.stack.folder, 'pair.tar.gz');
    await cp.run('systemctl stop kubelet; kill -STOP $(pgrep -x etcd)');
    expect(await m.cli(['backup', 'pair', '-o', file])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--from-disk'),
    });
    expect((await cp.attempt('pgrep -x etcdctl')).code).not.toBe(0);
    expect(await m.cli(['backup', 'pair', '-o', file, '--from-disk'])).toMatchObject({ code: 0 });
    await cp.wipe();
    await cp.run(`mkdir -p ${folderOf('backup')}; systemd-run flock ${folderOf('backup')}/lock sleep infinity`);
    await setUpNetwork([cp, worker]);
    await pair.lookAgain();
    await pair.reaches('HostKeyChanged');
    expect(await m.cli(['trust', 'pair', 'cp', '--yes'])).toMatchObject({ code: 0 });
    await pair.reaches('ClusterLost', { pass: ['HostKeyChanged'] });
    expect(await m.cli(['restore', 'pair', file, '--yes'])).toMatchObject({ code: 0 });
    await pair.reaches('Ready', { pass: ['ClusterLost'] });
    await expectOwnSettings(pair, [cp], 'w-1');
  });
});
