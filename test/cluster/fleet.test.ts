import { ROLLOUTS } from '../../domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { BAD_EDITS } from './bad-edits.js';

const INTERVAL_SECONDS = 15;
const PROCESSES = 'pgrep -x kubelet; pgrep -x containerd; pgrep -x etcd; pgrep -x kube-apiserver; pgrep -x kube-proxy';

describeWithKubernetesLab('three one-node clusters under a Rollout', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let hosts, clusters;

  const editAll = (change) => Promise.all(clusters.toReversed().map((cluster) => cluster.edit(change)));
  const versions = () => Promise.all(clusters.map(async (cluster) => (await cluster.status()).version));
  const rolloutShows = (check) => eventually(async () => check(await m.api.get(ROLLOUTS, { name: 'stores' })), SLOWLY);
  const rolloutIs = (reason) => rolloutShows((rollout) => expect(stateOf(rollout)?.reason).toBe(reason));
  const shows = (cluster, type, expected, pace = SLOWLY) =>
    eventually(async () => expect(conditionOf(await cluster.read(), type)).toMatchObject(expected), pace);
  async function allAreUpToDate() {
    for (const cluster of clusters) {
      await shows(cluster, 'UpToDate', { status: 'True' });
      await cluster.reaches('Ready');
    }
    await rolloutIs('NothingOnItsWay');
  }

  chapter(
    "take an upgrade through the canary, a soak and an approval, though Temporal's database is lost",
    async () => {
      const waves = [
        { name: 'canary', selector: { ring: 'canary' }, soak: '20s' },
        { name: 'rest', approval: true, soak: '0s' },
      ];
      await m.api.create(ROLLOUTS, { metadata: { name: 'stores' }, spec: { waves } });
      hosts = await site().startNodes(3);
      clusters = hosts.map((host, index) => new LabCluster(m, site(), `store-${index + 1}`, host));
      for (const cluster of clusters) {
        const fleet = { rollout: 'stores', health: { interval: `${INTERVAL_SECONDS}s` } };
        await cluster.create({ masters: nodeList({ cp: cluster.master }), kubeadm: { version: '1.33.4' }, ...fleet });
      }
      await m.api.patch(PROVISIONINGS, clusters[0].name, { metadata: { labels: { ring: 'canary' } } });
      await allAreUpToDate();

      await editAll((spec) => (spec.kubeadm.version = '1.34.3'));
      await rolloutShows(({ status }) => expect(status.waves[0].soaking).toBe(1));
      await m.stack.restartTemporal({ keepDatabase: false });
      await rolloutIs('WaitingForApproval');
      expect(await versions()).toEqual(['1.34.3', '1.33.4', '1.33.4']);
      expect(await m.cli(['approve', 'stores', '--yes'])).toMatchObject({ code: 0 });
      await allAreUpToDate();
      for (const cluster of clusters) expect(await cluster.nodes()).toEqual({ cp: 'v1.34.3' });
    },
  );

  chapter('halt a bad kubelet setting at the canary, and are up to date after its revert', async () => {
    const processes = () => Promise.all(hosts.slice(1).map((host) => host.run(PROCESSES)));
    const before = await processes();
    await editAll((spec) => BAD_EDITS.kubelet.make(spec.kubeadm.config));
    await rolloutIs('Halted');
    await clusters[0].reaches('ChangeRolledBack');
    for (const cluster of clusters.slice(1)) await shows(cluster, 'UpToDate', { reason: 'Halted' });
    expect((await hosts[0].attempt(BAD_EDITS.kubelet.isOn)).code).not.toBe(0);

    await editAll((spec) => (spec.kubeadm.config = site().kubeadm().config));
    await allAreUpToDate();
    expect(await processes()).toEqual(before);
  });

  chapter('name a worker that is powered off, while a site that is unplugged is only Unknown', async () => {
    const [canary, unplugged] = clusters;
    await hosts[1].unplug();
    await hosts[2].stop();
    const worker = await site().startNode();
    await canary.edit((spec) => (spec.workers = [{ cp: {} }, ...nodeList({ 'w-1': worker })]));
    await canary.reaches('Ready');
    await shows(unplugged, 'Healthy', { status: 'Unknown' });

    await worker.kill();
    // Kubernetes itself takes most of a minute to miss a node.
    await eventually(async () => expect((await canary.nodes())['w-1']).toBe('NotReady'), SLOWLY);
    const named = { status: 'False', message: expect.stringContaining('w-1 is down') };
    await shows(canary, 'Healthy', named, { timeoutMs: 2 * INTERVAL_SECONDS * 1000 });
  });
});
