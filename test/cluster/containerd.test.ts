import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CONTAINERD_CONFIG } from '../../domain/kubeadm/containerd.js';
import { containerd2Packages, debianPackages } from '../../lab/hosts/artifacts.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

const OLD_SHIMS = "find /proc/[0-9]*/exe -maxdepth 0 -lname '*containerd* (deleted)' 2>/dev/null || :";
// containerd 1 does not know this table, and 2 cannot read it.
const UNREADABLE = '[plugins."io.containerd.cri.v1.images"]\nsnapshotter = 5\n';

describeWithKubernetesLab('a running cluster with a pinned containerd', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let hosts, cluster, pins;

  async function pinFor(packages, path) {
    const [, version] = /^Filename: \.\/containerd_(\d+\.\d+\.\d+)/m.exec(
      readFileSync(join(packages.path, 'Packages'), 'utf8'),
    );
    if (!path) return { version };
    const { url, keyUrl } = await site().lab.addRepository(path, { contents: packages.path });
    return { version, repository: { url, keyUrl } };
  }
  const pin = (series) => cluster.edit(({ kubeadm }) => (kubeadm.containerd = pins[series]));

  async function expectToRun(series) {
    await cluster.reaches('Ready');
    const { items } = await cluster.get('nodes');
    for (const { status } of items)
      expect(status.nodeInfo.containerRuntimeVersion).toContain(`//${pins[series].version}`);
    for (const host of hosts)
      expect([await host.run(OLD_SHIMS), await host.run('apt-mark showhold containerd')]).toEqual(['', 'containerd\n']);
    await cluster.expectToReach('cp', 'w1');
  }

  chapter('is built with 1.6, though its hosts offer 1.7', async () => {
    pins = {
      1.6: await pinFor(debianPackages(12), 'old'),
      1.7: await pinFor(debianPackages(13)),
      2: await pinFor(containerd2Packages(), 'new'),
    };
    hosts = await site().startNodes(2, { system: 'debian-13' });
    cluster = await new LabCluster(m, site(), 'pinned', hosts[0]).create({
      masters: nodeList({ cp: hosts[0] }),
      workers: nodeList({ w1: hosts[1] }),
      kubeadm: { containerd: pins[1.6] },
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
});
