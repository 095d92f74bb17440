import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { containerd2Packages, debianPackages } from '../../lab/hosts/artifacts.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster } from './brisk-cluster.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';

const CONTAINERD_CONFIG = '/etc/containerd/config.toml';
const OLD_SHIMS = "find /proc/[0-9]*/exe -maxdepth 0 -lname '*containerd* (deleted)' 2>/dev/null || :";
// containerd 1 does not know this table, and 2 cannot read it.
const UNREADABLE = '[plugins."io.containerd.cri.v1.images"]\nsnapshotter = 5\n';

describeWithKubernetesLab('a cluster on Debian 13 with a pinned containerd', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => cluster);
  let hosts, cluster, pins;

  async function pinFor(packages, path) {
    const [, version] = /^Filename: \.\/containerd_(\d+\.\d+\.\d+)/m.exec(
      readFileSync(join(packages.path, 'Packages'), 'utf8'),
    );
    if (!path) return { version };
    const { url, keyUrl } = await site().lab.addRepository(path, { contents: packages.path });
    return { version, repository: { url, keyUrl } };
  }
  const pinnedTo = (series) => ({ containerd: pins[series], allowPlainHttp: [site().lab.segment.gateway] });
  const pin = (series) => cluster.edit(({ kubeadm }) => (kubeadm.containerd = pins[series]));

  async function expectToRun(series) {
    await cluster.reaches('Ready');
    const { items } = await cluster.get('nodes');
    for (const { status } of items)
      expect(status.nodeInfo.containerRuntimeVersion).toContain(`//${pins[series].version}`);
    for (const host of hosts)
      expect([await host.run(OLD_SHIMS), await host.run('apt-mark showhold containerd')]).toEqual(['', 'containerd\n']);
    await cluster.expectToReach('cp', 'w1');
    expect(Number(await cluster.kubectl("exec deployment/w1 -- sh -c 'ulimit -n'"))).toBeGreaterThan(1024);
  }

  chapter('is built with 1.6, though its hosts offer 1.7', async () => {
    pins = {
      1.6: await pinFor(debianPackages(12), 'old'),
      1.7: await pinFor(debianPackages(13)),
      2: await pinFor(containerd2Packages(), 'new'),
    };
    hosts = await site().startNodes(2, { system: 'debian-13' });
    cluster = await new BriskCluster(m, site(), 'pinned', hosts[0]).create({
      masters: nodeList({ cp: hosts[0] }),
      workers: nodeList({ w1: hosts[1] }),
      kubeadm: pinnedTo(1.6),
    });
    await cluster.reaches('Ready');
    for (const node of ['cp', 'w1']) await cluster.deploy(node, node);
    await expectToRun(1.6);
  });

  chapter('refuses to skip 1.7, goes there, and refuses to go back', async () => {
    await pin(2);
    await cluster.reaches('VersionSkipped');
    await pin(1.7);
    await expectToRun(1.7);
    await pin(1.6);
    await cluster.reaches('DowngradeRefused');
  });

  chapter('stalls before the drain on a configuration that 2 cannot load', async () => {
    const [config, pods] = [await hosts[0].readFile(CONTAINERD_CONFIG), await cluster.containersOf('-A')];
    await hosts[0].writeFile(CONTAINERD_CONFIG, config + UNREADABLE);
    await pin(2);
    expect((await cluster.reaches('ContainerdConfigInvalid')).state.message).toMatch(/cannot use[^]*snapshotter/i);
    expect(await cluster.containersOf('-A')).toEqual(pods);
    await hosts[0].writeFile(CONTAINERD_CONFIG, config);
  });

  chapter('goes to 2 once that is mended', async () => {
    await cluster.lookAgain();
    await expectToRun(2);
  });

  aside('shows no drift with containerd 2', () => expectNoDrift(cluster));

  aside('is backed up, takes a new setting, and shows no warning', async () => {
    expect(await m.cli(['backup', 'pinned', '-o', join(m.stack.folder, 'pinned.tar.gz')])).toMatchObject({ code: 0 });
    await cluster.edit(({ kubeadm }) =>
      kubeadm.config.ClusterConfiguration.scheduler.extraArgs.push({ name: 'v', value: '1' }),
    );
    expect((await cluster.reaches('Ready')).kubeadm.warnings).not.toContainEqual(
      expect.stringContaining('SystemdCgroup'),
    );
    expect(await cluster.kubectl('-n kube-system get pod kube-scheduler-cp -o yaml')).toContain('--v=1');
  });

  chapter('is reset, and leaves no hold and no drop-in', async () => {
    await cluster.edit((spec) => void (spec.deletionPolicy = 'Reset'));
    await cluster.delete();
    for (const host of hosts)
      expect(await host.run("apt-mark showhold; find /etc/systemd/system -name '*metalflow*'")).toBe('');
  });
});
