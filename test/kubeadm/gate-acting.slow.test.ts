import { CONFIG_MAPS } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { useSimulatedSite } from '../support/simulated.js';
import {
  acceptedOn,
  BAD_EDITS,
  flag,
  hasAnywhere,
  kubelet,
  mishapsOn,
  proxy,
  reached,
  rolledBack,
  stored,
  undo,
} from './gate-edits.js';

const { m, site, running } = useSimulatedSite();
const { thirteen, before } = mishapsOn(site);

describe.each(BAD_EDITS)('a setting that kills %s', (process, edit, text, node, words) => {
  test('reaches one node, is put back, and stalls, while nodes that join get the good settings', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3', 'w-1', 'w-2']);
    const [began, accepted] = [site.now, acceptedOn(cluster)];
    let wasStored = false;
    site.beforeCall = () => void (wasStored ||= stored(cluster).includes(text));
    const message = await rolledBack(cluster, edit);
    expect(message).toMatch(new RegExp(`^${node}[^]*${words}`));
    expect(site.now - began).toBeLessThan(300);
    expect([wasStored, hasAnywhere(cluster, text), acceptedOn(cluster)]).toEqual([false, false, accepted]);

    await cluster.edit((spec) => {
      spec.workers.push(...cluster.newNodes('w-3'));
      spec.masters.push(...cluster.newNodes('cp-4'));
    });
    await cluster.reaches('ChangeRolledBack');
    expect(cluster.whereDid('kubeadm join')).toEqual(['cp-4', 'w-3']);
    expect(reached(cluster, process, text)).toHaveLength(1);
    expect(cluster.whereDid('put back').length).toBeLessThanOrEqual(1);

    await cluster.edit(undo);
    await cluster.reaches('Ready');
    expect(cluster.inside.outageSeconds).toBe(0);
  });

  test('is put back though the worker is killed between the change and its undoing', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    before('putBack', undefined, async () => {
      await m.worker.kill();
      void m.reviveWorker();
      throw new Error('The call is lost with the worker.');
    });
    expect(await rolledBack(cluster, edit)).toContain(words);
    expect(reached(cluster, process, text)).toHaveLength(1);
    expect(hasAnywhere(cluster, text) || stored(cluster).includes(text)).toBe(false);
  });
});

describe('acting', () => {
  test('goes to one worker first, then to batches and masters, and restarts only what the setting concerns', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2', 'w-3'], (spec) => (spec.kubeadm.maxUnavailable = 3));
    const storedWhenActing = [];
    site.beforeCall = ({ method }) =>
      void (method === 'confirm' && storedWhenActing.push(stored(cluster).includes('maxPods')));
    await cluster.edit(kubelet({ maxPods: 50 }));
    await cluster.reaches('Ready');
    const starts = cluster.whereDid('start');
    expect([starts[0], starts.slice(1, 3).sort(), ...starts.slice(3)]).toEqual(['w-1', ['w-2', 'w-3'], 'cp-1']);
    expect([storedWhenActing, stored(cluster).includes('maxPods')]).toEqual([[false, false, false, false], true]);

    cluster.forget();
    await cluster.edit(flag('kube-api-qps', 'scheduler'));
    await cluster.reaches('Ready');
    expect([cluster.whereDid('start'), cluster.whereDid('start kube-scheduler')]).toEqual([['cp-1'], ['cp-1']]);
  });

  test('tries a bad setting on one worker alone, however many may be unavailable', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2'], (spec) => (spec.kubeadm.maxUnavailable = '100%'));
    await rolledBack(cluster, BAD_EDITS[0][1]);
    expect(reached(cluster, 'kubelet', 'Percent')).toEqual(['w-1']);
  });

  test('waits for each master that is not Ready but serves etcd', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3']);
    site.faults.push({ process: 'kubelet', when: () => true, effect: 'notReady', words: 'no network' });
    for (const host of Object.values(cluster.hosts)) host.kubelet.start(site.now);
    site.advance(60);
    await cluster.edit(flag('event-ttl'));
    await eventually(() => expect(stored(cluster)).toContain('event-ttl'), cluster.pace);
    expect([reached(cluster, 'kube-apiserver', 'event-ttl').length, cluster.inside.outageSeconds]).toEqual([3, 0]);
  });

  test('mends a master whose kubelet has started without its API server', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3']);
    const host = cluster.hosts['cp-2'];
    const when = (config, node) => node === 'cp-2' && !config.includes('event-ttl');
    site.faults.push({ process: 'kube-apiserver', when, effect: 'exits', words: 'unlucky' });
    host.reboot();
    site.advance(120);
    await cluster.edit(flag('event-ttl'));
    await cluster.reaches('Ready');
    expect(host.serves('kube-apiserver')).toBe(true);
  });

  test('moves the virtual IP off a master before its API server restarts', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3']);
    await cluster.edit(flag('event-ttl'));
    await cluster.reaches('Ready');
    expect(reached(cluster, 'kube-apiserver', 'event-ttl')).toHaveLength(3);
    expect(cluster.inside.outageSeconds).toBe(0);
  });

  test("replaces kube-proxy's pods one by one, and stops at one that dies", async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2', 'w-3']);
    thirteen('kube-proxy', { effect: 'exits', seconds: 3 }, 'w-2');
    expect(await rolledBack(cluster, proxy({ configSyncPeriod: '13m' }))).toMatch(/^w-2[^]*unlucky/);
    expect(reached(cluster, 'kube-proxy', '13m')).toEqual(['w-1', 'w-2']);
    expect(stored(cluster)).not.toContain('13m');

    await cluster.edit(proxy({ configSyncPeriod: '14m' }));
    await cluster.reaches('Ready');
    expect(reached(cluster, 'kube-proxy', '14m')).toEqual(['w-1', 'w-2', 'w-3', 'cp-1']);
    expect(JSON.stringify(cluster.inside.objects.list(CONFIG_MAPS))).not.toContain('metalflow-kube-proxy');
  });

  test('puts back a registry from which the sandbox image cannot be pulled, on one worker', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'w-1', 'w-2'], (spec) => (spec.kubeadm.maxUnavailable = 2));
    expect(await rolledBack(cluster, (spec) => (spec.kubeadm.imageRepository = 'mirror.invalid/k8s'))).toMatch(
      /^w-1[^]*failed to pull/,
    );
    expect([hasAnywhere(cluster, 'mirror.invalid'), [...new Set(cluster.whereDid('start'))]]).toEqual([false, ['w-1']]);
  });
});
