import { parse, stringify } from 'yaml';
import { draftProvisioning } from '../../client/adopt/adopt.js';
import { KUBELET_CONFIG, PKI, STATE } from '../../domain/node/paths.js';
import { sshSettings } from '../../domain/provisioning/ssh-settings.js';
import { CONFIG_MAPS, NODES, SECRETS } from '../../domain/resource/builtin.js';
import { simulatedHosts } from '../../lab/simulated/hosts.js';
import { useSimulatedSite } from '../support/simulated.js';

const DAY = 86_400_000;
const MANIFESTS = '/etc/kubernetes/manifests';

const { m, site, running } = useSimulatedSite();

/** A running cluster with no trace of Metalflow, on its hosts or in the management cluster. */
async function foreign(names = ['cp-1', 'w-1']) {
  const cluster = await running(names, ({ kubeadm }) => {
    Object.assign(kubeadm, { hardening: false, virtualIP: undefined, controlPlaneEndpoint: 'api.example:6443' });
    kubeadm.config.KubeletConfiguration.maxPods = 77;
  });
  await cluster.delete();
  await m.api.delete(SECRETS, { namespace: 'default', name: `${cluster.name.name}-kubeconfig` });
  for (const host of Object.values(cluster.hosts)) host.removeMarks();
  cluster.forget();
  return cluster;
}

async function draftOf(cluster) {
  const options = { hosts: simulatedHosts(site.url), ssh: sshSettings.parse({}), namespace: 'default' };
  return parse((await draftProvisioning({ address: cluster.hosts['cp-1'].address }, options)).text).spec;
}

const disksOf = ({ hosts }, isCounted = () => true) =>
  Object.values(hosts).map(({ files }) => [...files].filter(([path]) => isCounted(path)).join('\n'));
const isTheOwners = (path) => !path.startsWith(STATE);

function editStored(cluster, change) {
  const name = { namespace: 'kube-system', name: 'kubeadm-config' };
  const config = parse(cluster.inside.objects.get(CONFIG_MAPS, name).data.ClusterConfiguration);
  change(config);
  cluster.inside.objects.put(CONFIG_MAPS, { metadata: name, data: { ClusterConfiguration: stringify(config) } });
}

describe('an adoption', () => {
  test('survives a failure before each write and a killed worker, and gives the cluster back untouched', async () => {
    const cluster = await foreign(['cp-1', 'cp-2', 'w-1']);
    const [spec, before] = [await draftOf(cluster), disksOf(cluster)];
    expect(spec.kubeadm.config.KubeletConfiguration).toEqual({ maxPods: 77 });

    const failed = new Set();
    site.beforeCall = async ({ address, method, args }) => {
      const write = `${address} ${method} ${method === 'write' ? args[0] : ''}`;
      if (!['write', 'uploadConfig'].includes(method) || failed.has(write)) return;
      // The second master takes the same steps as the first.
      if (address === cluster.hosts['cp-2'].address && !write.endsWith('owner.json')) return;
      failed.add(write);
      if (address === cluster.hosts['cp-2'].address) await m.worker.kill().then(() => void m.reviveWorker());
      else setTimeout(() => void cluster.askToRetry(), 200);
      throw new Error('The call is lost.');
    };
    await cluster.create(spec);
    expect((await cluster.reaches('Ready')).kubeadm.identity).toBe(spec.kubeadm.adopt.identity);
    expect(failed.size).toBe(18);
    await cluster.delete();
    expect([site.journal, disksOf(cluster, isTheOwners)]).toEqual([[], before]);
  });

  test('leaves drift alone until the first change, which `plan` tells of', async () => {
    const cluster = await foreign();
    for (const host of Object.values(cluster.hosts)) host.held.clear();
    await cluster.create(await draftOf(cluster));
    await cluster.reaches('Ready');
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect(cluster.hosts['w-1'].held.size).toBe(0);

    const edit = ({ kubeadm }) => (kubeadm.config.KubeletConfiguration.maxPods = 50);
    expect((await cluster.preview(edit)).warnings).toEqual([expect.stringMatching(/first change.*hold/)]);
    await cluster.edit(edit);
    await cluster.reaches('Ready');
    expect([cluster.whereDid('start'), cluster.hosts['w-1'].held.has('kubelet')]).toEqual([['w-1', 'cp-1'], true]);

    await cluster.edit(({ kubeadm }) => (kubeadm.config.KubeletConfiguration.cgroupDriver = 'cgroupfs'));
    expect((await cluster.reaches('ChangeRefused')).state.message).toContain('cgroupDriver');
  });

  test("renews the certificates of the cluster in time, and leaves its owner's settings", async () => {
    const cluster = await foreign();
    const spec = await draftOf(cluster);
    const settings = () => disksOf(cluster, (path) => path.startsWith(MANIFESTS) || path === KUBELET_CONFIG);
    const before = settings();
    cluster.hosts['cp-1'].certificatesEndAt = Date.now() + 20 * DAY;
    await cluster.create(spec);
    const { kubeadm } = await cluster.reaches('Ready');
    expect(Date.parse(kubeadm.certificatesExpireAt) - Date.now()).toBeGreaterThan(360 * DAY);
    expect([cluster.whereDid('kubeadm certs'), kubeadm.identity, settings()]).toEqual([
      ['cp-1'],
      spec.kubeadm.adopt.identity,
      before,
    ]);
  });

  test('takes a setting that the cluster does not run through the node gate', async () => {
    const cluster = await foreign();
    const spec = await draftOf(cluster);
    spec.kubeadm.config.KubeletConfiguration.imageGCHighThresholdPercent = 70;
    await cluster.create(spec);
    await cluster.reaches('ChangeRolledBack');
    expect(new Set(cluster.whereDid('start'))).toEqual(new Set(['w-1']));
  });
});

describe('a refusal', () => {
  const OF_THE_CLUSTER = {
    'Upgrade it to 1.31': (cluster) => editStored(cluster, (config) => (config.kubernetesVersion = 'v1.30.9')),
    'etcd is external': (cluster) => editStored(cluster, (config) => (config.etcd = { external: { endpoints: [] } })),
    'uses IPv6': (cluster) => editStored(cluster, ({ networking }) => (networking.podSubnet += ',fd00::/56')),
    'a folder of its own': (cluster) => editStored(cluster, (config) => (config.certificatesDir = '/etc/ssl/kube')),
    'w-1 runs cri-o': ({ hosts }) => (hosts['w-1'].runtime = 'cri-o://1.34.0'),
    'w-1 has kubeadm or the kubelet from no package': ({ hosts }) => hosts['w-1'].packages.delete('kubeadm'),
    'w-1 is half-way through an upgrade': ({ hosts }) => hosts['w-1'].packages.set('kubeadm', '1.35.0'),
    'master lacks /etc/kubernetes/pki/sa.key': ({ hosts }) => hosts['cp-1'].remove(`${PKI}/sa.key`),
  };

  /** It would wipe hosts that it took for its own. */
  async function expectRefusal(cluster, spec, words, reason = 'AdoptionRefused') {
    const before = disksOf(cluster);
    await cluster.create({ ...spec, deletionPolicy: 'Reset' });
    expect((await cluster.reaches(reason)).state.message).toMatch(words);
    await cluster.delete();
    expect([site.journal, disksOf(cluster)]).toEqual([[], before]);
  }

  test.each(Object.entries(OF_THE_CLUSTER))('says "%s", and writes nothing', async (words, spoil) => {
    const cluster = await foreign();
    const spec = await draftOf(cluster);
    spoil(cluster);
    site.advance(20);
    await expect(draftOf(cluster)).rejects.toThrow(words);
    await expectRefusal(cluster, spec, words);
  });

  test('meets a spec that does not describe the cluster, and writes nothing', async () => {
    const [cluster, other] = [await foreign(), await foreign(['cp-1'])];
    const spec = await draftOf(cluster);
    const withSettings = (more) => ({ ...spec, kubeadm: { ...spec.kubeadm, ...more } });
    const otherCa = { identity: other.hosts['cp-1'].identity };
    await expectRefusal(cluster, withSettings({ adopt: undefined }), 'metalflow adopt', 'HostHoldsAnotherCluster');
    await expectRefusal(cluster, withSettings({ adopt: otherCa }), 'No host of the spec holds the cluster');
    await expectRefusal(cluster, withSettings({ version: '1.34.4' }), 'Adopt it with that version');
    await expectRefusal(cluster, withSettings({ serviceSubnet: '10.200.0.0/16' }), 'serviceSubnet');
    await expectRefusal(cluster, { ...spec, workers: [] }, 'w-1 is a node of the cluster, and the spec leaves it out');
    expect(cluster.inside.objects.list(NODES)).toHaveLength(2);

    cluster.hosts.stranger = other.hosts['cp-1'];
    const workers = [{ 'w-1': { address: cluster.hosts.stranger.address } }];
    await expectRefusal(cluster, { ...spec, workers }, 'w-1 has a host that belongs to another CA');
  });
});
