import { PATHS } from '../../domain/node/paths.js';
import { eventually } from '../support/eventually.js';
import { useSimulatedSite } from '../support/simulated.js';
import { BAD_EDITS, flag, hasAnywhere, inAHurry, kubelet, mishapsOn, reached, rolledBack, undo } from './gate-edits.js';

const { m, site, running } = useSimulatedSite();
const { thirteen, before } = mishapsOn(site);

describe('undoing', () => {
  test('takes a change off every node that it has reached, the newest first', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2', 'w-3']);
    thirteen('kubelet', { effect: 'exits' }, 'w-3');
    await rolledBack(cluster, kubelet({ maxPods: 13 }));
    expect(cluster.whereDid('put back')).toEqual(['w-3', 'w-2', 'w-1']);
    expect(hasAnywhere(cluster, 'maxPods')).toBe(false);
  });

  test("is done by the host's timer when the change cuts the link", async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2'], inAHurry);
    thirteen('kubelet', { effect: 'cutsLink' });
    const clock = setInterval(() => cluster.hosts['w-1'].isReachable || site.advance(5), 50);
    const message = await rolledBack(cluster, kubelet({ maxPods: 13 })).finally(() => clearInterval(clock));
    expect(message).toContain('may cut the way to it');
    expect([reached(cluster, 'kubelet', '13'), hasAnywhere(cluster, 'maxPods')]).toEqual([['w-1'], false]);
  });

  test('is done by the next workflow when one is lost before it, though the node is down by then', async () => {
    const cluster = await running(['cp-1', 'w-1', 'w-2']);
    let isLost = false;
    before('putBack', undefined, async () => {
      await m.temporal.workflow.getHandle((await cluster.read()).status.workflowId).terminate();
      site.advance(60);
      isLost = true;
      throw new Error('The call is lost with the workflow.');
    });
    await cluster.edit(BAD_EDITS[0][1]);
    await eventually(() => expect(isLost).toBe(true), cluster.pace);
    expect(await rolledBack(cluster, (spec) => (spec.kubeadm.drainTimeout = '1m'))).toContain('must be less than');
    expect([reached(cluster, 'kubelet', 'Percent'), hasAnywhere(cluster, 'Percent')]).toEqual([['w-1'], false]);
  });

  test("is done again if the host's timer has fired before the files were written", async () => {
    const cluster = await running(['cp-1'], inAHurry);
    before('render', undefined, () => site.advance(130));
    expect(await rolledBack(cluster, flag('event-tll'))).toContain('unknown flag');
    expect(hasAnywhere(cluster, 'event-tll')).toBe(false);
  });

  test('brings back the API server of an only master, whose kubelet has started without it', async () => {
    const cluster = await running(['cp-1']);
    await rolledBack(cluster, flag('event-tll'));
    expect(cluster.hosts['cp-1'].serves('kube-apiserver')).toBe(true);
  });

  test('does not say that the cluster runs if its master stays down', async () => {
    const cluster = await running(['cp-1']);
    site.faults.push({ process: 'kube-apiserver', when: () => true, effect: 'exits', words: 'the disk is full' });
    await cluster.edit(flag('event-ttl'));
    await eventually(async () => {
      const { message } = (await cluster.reaches('ClusterUnavailable')).state;
      expect(message).toMatch(/the disk is full[^]*its earlier settings were put back/);
      expect(message).not.toContain('keeps running');
    }, cluster.pace);
  });

  test('is done on a worker that cannot be judged, since the API is down', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    before('restart', cluster.hosts['w-1'], () => void (cluster.hosts['cp-1'].isOn = false));
    await cluster.edit(kubelet({ maxPods: 50 }));
    await eventually(() => expect(site.beforeCall).toBeUndefined(), cluster.pace);
    await cluster.lookAgain();
    await cluster.reaches('HostUnreachable');
    await eventually(() =>
      expect([hasAnywhere(cluster, 'maxPods'), cluster.hosts['w-1'].changes.size]).toEqual([false, 0]),
    );
  });

  test('a failed change is tried again only on a retry', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    thirteen('kubelet', { effect: 'exits' });
    await rolledBack(cluster, kubelet({ maxPods: 13 }));
    expect(cluster.hosts['cp-1'].text(PATHS.accepted)).toContain('unlucky');
    cluster.forget();
    await rolledBack(cluster, (spec) => (spec.workers[0]['w-1'].labels = { rack: 'r1' }));
    expect(cluster.whereDid('start')).toEqual([]);

    site.faults.pop();
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect(reached(cluster, 'kubelet', '13')).toEqual(['w-1', 'cp-1']);
  });

  test('no attempt starts for a spec that has been replaced', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    let undone;
    let attempts = 0;
    before('keep', undefined, async () => {
      undone = await cluster.edit(undo);
      site.beforeCall = ({ method }) => void (method === 'keep' && attempts++);
      throw cluster.hosts['w-1'].problem('retry', 'HostUnreachable', 'The connection is lost.');
    });
    await cluster.edit(BAD_EDITS[0][1]);
    await eventually(() => expect(undone).toBeDefined());
    await cluster.reaches('Ready');
    expect([attempts, cluster.whereDid('start'), cluster.whereDid('put back')]).toEqual([0, [], []]);
  });
});
