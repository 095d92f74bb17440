import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useInstallation } from '../support/installation.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';
import { addSshSecret, expectOwnSettings, stateOfHosts } from './adopted.js';
import { buildByHand, startBalancer } from './by-hand.js';

describeWithKubernetesLab("three masters that kubeadm built, behind their owner's load balancer", () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter } = shareCluster(() => trio);
  let hosts, masters, balancer, trio, before, manifest;
  afterAll(() => balancer?.stop());

  chapter('get one manifest from a list that names two of them, and a host with no cluster', async () => {
    const blank = await site().lab.startHost();
    hosts = await site().startNodes(3);
    masters = Object.fromEntries(hosts.map((host, index) => [`cp-${index + 1}`, host]));
    const addresses = hosts.map(({ address }) => address);
    balancer = await startBalancer(site().lab.segment.gateway, addresses);
    await buildByHand(site(), { masters, controlPlaneEndpoint: balancer.endpoint });
    before = await stateOfHosts(hosts);

    await addSshSecret(m, site());
    const [list, folder] = [join(m.stack.folder, 'masters.txt'), join(m.stack.folder, 'sites')];
    writeFileSync(list, [addresses[1], blank.address, addresses[2]].join('\n'));
    const { code, stdout } = await m.cli(['adopt', '-f', list, '--output-dir', folder]);
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/the same cluster as[^]*Wrote 1 manifest, and refused 1 site[^]*is not a master/),
    ]);
    manifest = join(folder, 'by-hand.yaml');
    expect(readFileSync(manifest, 'utf8')).toContain(`controlPlaneEndpoint: ${balancer.endpoint}`);
  });

  chapter('are adopted and given back, with no restart and no changed file', async () => {
    trio = new BriskCluster(m, site(), 'by-hand', hosts[0]);
    expect(await m.cli(['apply', '-f', manifest, '--wait'])).toMatchObject({ code: 0 });
    await trio.reaches('Ready');
    await trio.delete();
    expect(await stateOfHosts(hosts)).toEqual(before);
    expect(Object.values(await trio.nodes())).toEqual(Array(3).fill('v1.33.4'));
  });

  chapter('keep all their own settings through an upgrade', async () => {
    trio.pace = { ...PATIENTLY, timeoutMs: 25 * 60_000 };
    expect(await m.cli(['apply', '-f', manifest, '--wait'])).toMatchObject({ code: 0 });
    await trio.edit((spec) => (spec.kubeadm.version = '1.34.3'));
    await trio.reaches('Ready');
    expect(Object.values(await trio.nodes())).toEqual(Array(3).fill('v1.34.3'));
    await expectOwnSettings(trio, hosts, 'cp-3');
    for (const host of hosts) expect(await host.readFile('/etc/kubernetes/admin.conf')).toContain(balancer.endpoint);
  });

  chapter('go on without a master that has died', async () => {
    await hosts[1].kill();
    await trio.edit((spec) => spec.masters.splice(1, 1));
    await trio.reaches('Ready');
    const survivors = ['cp-1', 'cp-3'];
    expect([await trio.etcdMembers(), Object.keys(await trio.nodes())]).toEqual([survivors, survivors]);
  });
});
