import { OLDEST_KUBERNETES_VERSION } from '../../lab/hosts/artifacts.js';
import { REGISTRY } from '../../lab/hosts/registry.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, watchKubeadm } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { switchToUutils } from '../support/real-tools.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';
import { ToldCluster } from './told-cluster.js';

const PKI = '/etc/kubernetes/pki/etcd';
const NEWER_ETCD = expect.stringMatching(/^3\.5\.[3-9]\d/);
const REPLACEMENT = '/var/lib/metalflow/kubeadm/replacement';
const [ETCD, API_SERVER] = [`${REGISTRY}/k8s/etcd:3.6.5-0`, `${REGISTRY}/k8s/kube-apiserver:v1.34.3`];
const IMAGES = [
  ...['apiserver', 'controller-manager', 'scheduler', 'proxy'].map((name) => `kube-${name}:v1.34.3`),
  ...['coredns:v1.12.1', 'pause:3.10.1'],
];

describeWithKubernetesLab('one server with uutils and no pin of etcd', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter } = shareCluster(() => solo);
  let host, solo;

  async function running() {
    const login = `--cacert ${PKI}/ca.crt --cert ${PKI}/peer.crt --key ${PKI}/peer.key`;
    const { etcdserver } = JSON.parse(await host.run(`curl -sS ${login} https://127.0.0.1:2379/version`));
    const tag = /image: .*:(.*)/.exec(await host.readFile('/etc/kubernetes/manifests/etcd.yaml'))[1];
    const api = JSON.parse(await solo.kubectl('get --raw /version')).gitVersion;
    return { tag, etcd: etcdserver, api, kept: atob((await solo.get('secret kept')).data.since) };
  }

  /** Has the host find this script under the name of a real image. */
  async function spoil(image, program, script) {
    const files = { [`/usr/local/bin/${program}`]: `#!/bin/sh\n${script}\nexit 1\n` };
    const spoilt = await site().addImage(`spoilt-${program}`, { files });
    await host.run(`ctr -n k8s.io images pull ${spoilt} && ctr -n k8s.io images tag --force ${spoilt} ${image}`);
  }
  const mend = (image) => host.run(`ctr -n k8s.io images pull ${image}`);
  const rolledBackWith = (words) =>
    eventually(async () => expect((await solo.reaches('UpgradeRolledBack')).state.message).toMatch(words), {
      timeoutMs: 300_000,
    });

  chapter('is built with 1.32', async () => {
    await site().publishOldestRelease();
    host = await site().startNode({ system: 'debian-13' });
    await switchToUutils(site().lab, host);
    await watchKubeadm(host);
    solo = new ToldCluster(m, site(), 'minors', host);
    const config = solo.config();
    delete config.ClusterConfiguration.etcd;
    await solo.create({ masters: nodeList({ solo: host }), kubeadm: { version: OLDEST_KUBERNETES_VERSION, config } });
    await solo.expectToTake(() => undefined);
    await solo.kubectl('create secret generic kept --from-literal=since=1.32');
    expect(await running()).toEqual({ tag: '3.5.16-0', etcd: '3.5.16', api: 'v1.32.3', kept: '1.32' });
  });

  chapter('goes to 1.33 in place, whatever a budget says', async () => {
    await solo.deploy('web', 'solo');
    const spec = { minAvailable: 1, selector: { matchLabels: { app: 'web' } } };
    await solo.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'keep-web' }, spec });
    expect(await solo.expectToTake(({ kubeadm }) => (kubeadm.version = '1.33.4'))).not.toContain('Upgrade etcd');
    expect(await running()).toEqual({ tag: '3.5.21-0', etcd: '3.5.16', api: 'v1.33.4', kept: '1.32' });
    expect(await solo.nodes()).toEqual({ solo: 'v1.33.4' });
  });

  chapter('goes on by way of a newer etcd 3.5, and gets that and its data back when 3.6 destroys them', async () => {
    // If one image were missing, kubeadm would pull them all again.
    for (const image of IMAGES) await mend(`${REGISTRY}/k8s/${image}`);
    await spoil(ETCD, 'etcd', 'rm -rf /var/lib/etcd/member; echo the data is gone');
    const { text } = await solo.applyEdit(({ kubeadm }) => (kubeadm.version = '1.34.3'));
    expect(text).toMatch(/Upgrade etcd on solo to 3\.5\.26[^]*Upgrade the control plane/);
    await rolledBackWith(/earlier control plane again[^]*etcd did not come up[^]*the data is gone/);
    expect(await running()).toEqual({ tag: '3.5.26-0', etcd: NEWER_ETCD, api: 'v1.33.4', kept: '1.32' });
  });

  chapter('gets its API server back when the new one does not start, and keeps the new etcd', async () => {
    await mend(ETCD);
    await spoil(API_SERVER, 'kube-apiserver', 'echo this image does not start');
    await solo.askToRetry();
    await rolledBackWith(/kube-apiserver did not come up[^]*this image does not start/);
    expect(await running()).toEqual({ tag: '3.6.5-0', etcd: NEWER_ETCD, api: 'v1.33.4', kept: '1.32' });
  });

  chapter('takes an edit, and reaches 1.34 through a power cut while it has no API server', async () => {
    await mend(API_SERVER);
    const flag = { name: 'event-ttl', value: '2h0m0s' };
    await solo.edit(({ kubeadm }) => kubeadm.config.ClusterConfiguration.apiServer.extraArgs.push(flag));
    await host.run(`until grep -qx etcd ${REPLACEMENT}/stage; do sleep 0.1; done 2>/dev/null`, { timeoutMs: 400_000 });
    await host.kill();
    await host.start();
    await solo.reaches('Ready', { pass: ['UpgradeRolledBack'] });

    expect(await running()).toEqual({ tag: '3.6.5-0', etcd: NEWER_ETCD, api: 'v1.34.3', kept: '1.32' });
    // Once for each minor version.
    expect([await solo.nodes(), await kubeadmCalls(host, 'upgrade')]).toEqual([{ solo: 'v1.34.3' }, 2]);
    expect(await host.run(`ls /etc/systemd/system $(dirname ${REPLACEMENT})`)).not.toMatch(
      /replace-control|replacement/,
    );
    await solo.expectToReach('web', 'web');
    await expectNoDrift(solo);
  });
});
