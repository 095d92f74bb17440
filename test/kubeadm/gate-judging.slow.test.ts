import { CONTAINERD_CONFIG } from '../../domain/features/containerd/config-file.js';
import { PATHS } from '../../domain/node/paths.js';
import { eventually } from '../support/eventually.js';
import { useSimulatedSite } from '../support/simulated.js';
import {
  flag,
  hasAnywhere,
  inAHurry,
  kubelet,
  mishapsOn,
  proxy,
  reached,
  rolledBack,
  stored,
  undo,
} from './gate-edits.js';

const { site, running } = useSimulatedSite();
const { thirteen, before } = mishapsOn(site);

describe('a node has not come back', () => {
  test.each([
    [
      'its kubelet takes its Lease and then exits',
      'kubelet',
      { effect: 'exits', seconds: 4 },
      'The kubelet said:\nunlucky',
    ],
    ['its kubelet hangs', 'kubelet', { effect: 'hangs' }, 'The kubelet said:\nunlucky'],
    [
      'its kubelet answers, but the cluster hears nothing from it',
      'kubelet',
      { effect: 'mute' },
      'does not renew its Lease',
    ],
    ['its Node is not Ready', 'kubelet', { effect: 'notReady' }, 'not Ready: unlucky'],
    [
      'its new scheduler exits, while the old one had gone on answering',
      'kube-scheduler',
      { effect: 'exits' },
      // It runs for a moment each time, and the last look may fall into that.
      /kube-scheduler (is not ready\. It )?said:\nunlucky/,
    ],
    ['its scheduler runs, but fails its probes', 'kube-scheduler', { effect: 'mute' }, 'kube-scheduler is not ready'],
    ['its kube-proxy runs, but is not healthy', 'kube-proxy', { effect: 'hangs' }, 'not healthy'],
  ])('if %s', async (_title, process, fault, words) => {
    const cluster = await running(['cp-1', 'cp-2', 'w-1'], inAHurry);
    thirteen(process, fault);
    const edits = {
      kubelet: kubelet({ maxPods: 13 }),
      'kube-scheduler': flag('13', 'scheduler'),
      'kube-proxy': proxy({ configSyncPeriod: '13m' }),
    };
    expect(await rolledBack(cluster, edits[process])).toMatch(words);
    expect(reached(cluster, process, '13')).toHaveLength(1);
  });

  test('if its containerd exits', async () => {
    const cluster = await running(['cp-1', 'w-1'], inAHurry);
    const when = () => cluster.hosts['w-1'].text(CONTAINERD_CONFIG).includes('mirror.example');
    site.faults.push({ process: 'containerd', when, effect: 'exits', words: 'unlucky' });
    const message = await rolledBack(cluster, (spec) => (spec.kubeadm.imageRepository = 'mirror.example/k8s'));
    expect(message).toMatch(/^w-1[^]*containerd said:\nunlucky/);
    expect(cluster.whereDid('start')).not.toContain('cp-1');
  });

  test('if it has passed, and its kubelet dies before the next node is changed', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2']);
    before('confirm', cluster.hosts['w-1'], () => {
      Object.assign(cluster.hosts['w-1'].kubelet, { running: false, restarts: 3, lastLog: 'unlucky' });
      site.advance(60);
    });
    expect(await rolledBack(cluster, kubelet({ maxPods: 13 }))).toMatch(/^w-1[^]*unlucky/);
    expect([reached(cluster, 'kubelet', '13'), hasAnywhere(cluster, 'maxPods')]).toEqual([['w-1'], false]);
  });

  test('if its etcd member is not healthy', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3'], inAHurry);
    const { inside } = cluster;
    const etcd = inside.etcd.bind(inside);
    const isChanged = ({ ip }) => site.machines.get(ip).kubelet.config.includes('13');
    // Its API server still answers, as it does for a while from its caches.
    inside.hasApiOn = (machine) => machine?.serves('kube-apiserver');
    inside.etcd = () => etcd().map((member) => ({ ...member, healthy: !isChanged(member) }));
    expect(await rolledBack(cluster, kubelet({ maxPods: 13 }))).toContain('Its etcd member is not healthy');
    expect(reached(cluster, 'kubelet', '13')).toHaveLength(1);
  });

  test('but a slow one gets nodeTimeout', async () => {
    const cluster = await running(['cp-1']);
    thirteen('kubelet', { effect: 'slow', seconds: 40 });
    await cluster.edit(kubelet({ maxPods: 13 }));
    expect((await cluster.reaches('Ready')).state.phase).toBe('Ready');
  });
});

describe('before a node is disturbed', () => {
  test('etcd must keep its quorum without it, though the plan saw nothing wrong', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3', 'w-1']);
    before('confirm', cluster.hosts['w-1'], () => cluster.hosts['cp-3'].pods.get('etcd').stop());
    await cluster.edit(kubelet({ maxPods: 50 }));
    expect((await cluster.reaches('QuorumAtRisk')).state.message).toContain('etcd on cp-3 is down');
    expect(reached(cluster, 'kubelet', 'maxPods')).toEqual(['w-1']);
  });

  test.each([
    ['DNS', (cluster) => (cluster.inside.isDnsBroken = true), 'no CoreDNS pod'],
    ['a node', (cluster) => (cluster.hosts['w-3'].isOn = false), 'w-3 is down'],
  ])('%s that was healthy before the change must still be', async (_title, harm, words) => {
    const cluster = await running(['cp-1', 'w-1', 'w-2', 'w-3']);
    before('confirm', cluster.hosts['w-1'], () => (harm(cluster), site.advance(60)));
    await cluster.edit(kubelet({ maxPods: 50 }));
    expect((await cluster.reaches('ClusterUnhealthy')).state.message).toContain(words);
    expect(await cluster.preview(() => {})).toMatchObject({ lines: [], obstacle: { reason: 'ClusterUnhealthy' } });
    await cluster.edit((spec) => (spec.kubeadm.drainTimeout = '1m'));
    await cluster.reaches('ClusterUnhealthy');
    expect(reached(cluster, 'kubelet', 'maxPods')).toEqual(['w-1']);

    // A revert mends, and so is not held.
    await cluster.edit(undo);
    await eventually(() => expect(hasAnywhere(cluster, 'maxPods')).toBe(false));
  });

  test('the settings are not accepted if the last node has made things worse', async () => {
    const cluster = await running(['cp-1']);
    before('confirm', undefined, () => ((cluster.inside.isDnsBroken = true), site.advance(1)));
    await cluster.edit(kubelet({ maxPods: 50 }));
    await cluster.reaches('ClusterUnhealthy');
    expect(stored(cluster) + cluster.hosts['cp-1'].text(PATHS.accepted)).not.toContain('maxPods');
  });

  test('a node that was down already holds nothing up, and gets the settings when it is back', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2']);
    cluster.hosts['w-1'].isOn = false;
    site.advance(60);
    await cluster.edit(kubelet({ maxPods: 50 }));
    await cluster.reaches('HostUnreachable');
    expect(reached(cluster, 'kubelet', 'maxPods')).toEqual(['w-2', 'cp-1']);
    cluster.hosts['w-1'].isOn = true;
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect(reached(cluster, 'kubelet', 'maxPods')).toEqual(['w-2', 'cp-1', 'w-1']);
  });
});
