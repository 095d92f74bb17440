import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { BRIDGE_CONFLIST } from '../../domain/kubeadm/network/bridge.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { PODS } from '../../domain/resource/builtin.js';
import { systemOf } from '../../lab/simulated/system.js';
import { eventually } from '../support/eventually.js';
import { useSimulatedSite } from '../support/simulated.js';

const { m, site, create, running } = useSimulatedSite();

test('a node whose pods cannot reach one other node is not Ready, and the one that it replaces stays', async () => {
  const cluster = await running(['cp-1', 'w-1', 'w-2']);
  const entries = cluster.newNodes('w-3');
  cluster.hosts['w-3'].dropsPodsOf.add(cluster.hosts['w-1']);
  await cluster.edit((spec) => spec.workers.splice(1, 1, ...entries));
  const { state, nodes } = await cluster.reaches('PodTrafficBlocked');
  expect(state.message).toContain('does not pass from w-3 to w-1, from w-1 to w-3.');
  expect(nodes.filter((node) => node.state === 'Ready').map(({ name }) => name)).toEqual(['cp-1', 'w-1']);
  expect(cluster.whereDid('kubeadm reset')).toEqual([]);

  cluster.hosts['w-3'].dropsPodsOf.clear();
  await cluster.reaches('Ready');
  expect(cluster.whereDid('kubeadm reset')).toEqual(['w-2']);
  expect(JSON.stringify(cluster.inside.objects.list(PODS))).not.toContain('probe');

  cluster.forget();
  await cluster.lookAgain();
  await cluster.reaches('Ready');
  expect(cluster.whereDid('')).toEqual([]);
});

test('a new node takes no pods before its kube-proxy answers', async () => {
  site.faults.push({ process: 'kube-proxy', when: (_config, node) => node === 'w-1', effect: 'slow', seconds: 8 });
  const cluster = await running(['cp-1']);
  const complaints = [];
  site.beforeCall = ({ method, args: [path] }) => {
    if (method === 'write' && path === BRIDGE_CONFLIST)
      complaints.push(systemOf(cluster.hosts['w-1']).node.kubeProxyHealth().complaint);
  };
  await cluster.edit((spec) => (spec.workers = cluster.newNodes('w-1')));
  await cluster.reaches('Ready');
  expect(complaints).toEqual([undefined]);
});

test('a node that has lost the name of the API gets it back, and nothing restarts', async () => {
  const cluster = await running(['cp-1', 'w-1']);
  const host = cluster.hosts['w-1'];
  const before = host.text('/etc/hosts');
  host.write('/etc/hosts', '127.0.0.1 localhost\n');
  host.held.clear();
  await cluster.lookAgain();
  await cluster.reaches('Ready');
  expect([host.text('/etc/hosts'), host.held.has('containerd'), cluster.whereDid('')]).toEqual([before, true, []]);
});

describe('a site that is offline', () => {
  const switchOff = (_spec, { hosts }) => Object.values(hosts).forEach((host) => (host.isOn = false));
  const untilItRests = (cluster) =>
    eventually(async () => {
      const { events } = await m.handle(PROVISIONINGS, cluster.name).fetchHistory();
      expect(Number(events.at(-1).timerStartedEventAttributes?.startToFireTimeout.seconds)).toBeGreaterThan(3599);
    });

  test('rests, says since when, and is built once it returns', async () => {
    const cluster = await create(['cp-1', 'w-1'], switchOff);
    await untilItRests(cluster);
    const { stdout } = await m.cli(['status', cluster.name.name]);
    expect(stdout).toMatch(/cp-1 +master +Unreachable .* No answer since 20/);

    cluster.hosts['cp-1'].isOn = true;
    await eventually(async () => expect((await cluster.status()).unreachable).toMatchObject([{ name: 'w-1' }]));
    cluster.hosts['w-1'].isOn = true;
    expect((await cluster.reaches('Ready')).kubeadm).not.toHaveProperty('untouched');
    expect((await m.cli(['status', cluster.name.name])).stdout).toContain('Ready (Provisioned), Kubernetes 1.34.3');
    expect((await m.cli(['reprovision', cluster.name.name])).stdout).toContain('nothing reinstalled');
  });

  test('is not dialled by a new leader, and writes nothing when it is looked at again', async () => {
    // A new leader would note once whether its backups are overdue.
    const cluster = await running(['cp-1'], ({ kubeadm }) => (kubeadm.backup = false));
    cluster.hosts['cp-1'].isOn = false;
    await cluster.lookAgain();
    await untilItRests(cluster);
    const before = await cluster.read();
    let calls = 0;
    site.beforeCall = () => void calls++;
    await m.worker.stop();
    await m.worker.start();
    await eventually(async () => expect(await m.worker.isLeader()).toBe(true));
    await m.cli(['status']);
    expect(calls).toBe(0);
    await m.workflows.wake({ kind: 'Provisioning', ...cluster.name }, { cause: 'A test' });
    await untilItRests(cluster);
    expect([calls, await cluster.read()]).toEqual([1, before]);
  });

  test('frees its hosts when it is deleted, if it never reached them', async () => {
    const cluster = await create(
      ['cp-1', 'w-1'],
      (spec, made) => (switchOff(spec, made), (spec.deletionPolicy = 'Reset')),
    );
    const records = (await cluster.reaches('HostUnreachable')).nodes.map(({ record }) => record);
    await cluster.delete();
    expect((await m.api.list(HOST_RECORDS)).filter(({ metadata }) => records.includes(metadata.name))).toEqual([]);
  });
});
