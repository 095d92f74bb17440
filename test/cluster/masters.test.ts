import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { NODES } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import {
  kubeadmCalls,
  LabCluster,
  nodeList,
  SLOWLY,
  startWatchedNodes,
  OWN_POD,
  staticPod,
  watchKubeadm,
} from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

describeWithKubernetesLab('three masters behind a virtual IP', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  const NAMES = ['cp-1', 'cp-2', 'cp-3'];
  let hosts, trio, address, identity, victim;

  const holders = async () => {
    const holds = async (host) => host.isOn && (await host.run('ip address')).includes(`${address}/32`);
    const found = await Promise.all(NAMES.map((name) => holds(hosts[name])));
    return NAMES.filter((_name, index) => found[index]);
  };
  const nodesThroughVirtualIp = async () => {
    const api = new KubeApi(parseKubeconfig((await m.cli(['kubeconfig', 'trio'])).stdout));
    return (await eventually(() => api.list(NODES), SLOWLY).finally(() => api.close())).map(
      ({ metadata }) => metadata.name,
    );
  };

  chapter('come up, though one join fails after it has made an etcd member', async () => {
    const started = await startWatchedNodes(site(), 3);
    hosts = Object.fromEntries(NAMES.map((name, index) => [name, started[index]]));
    address = site().lab.segment.spareAddress();
    await hosts['cp-2'].run('touch /run/fail-join');
    await hosts['cp-2'].writeFile(OWN_POD, staticPod(site().toolboxImage));
    trio = await new LabCluster(m, site(), 'trio', hosts['cp-1']).create({
      masters: nodeList(hosts),
      kubeadm: { virtualIP: { address } },
    });

    const { kubeadm } = await trio.reaches('Ready');
    ({ identity } = kubeadm);
    expect(kubeadm.server).toBe(`https://${address}:6443`);
    expect(await nodesThroughVirtualIp()).toEqual(NAMES);
    expect(await trio.etcdMembers()).toEqual(NAMES);
    expect(await kubeadmCalls(hosts['cp-2'], 'join')).toBe(2);
    expect(await hosts['cp-2'].readFile(OWN_POD)).toContain('balancer');
    await eventually(async () => expect(await holders()).toHaveLength(1));
  });

  chapter('the API answers after the master that holds the address is killed', async () => {
    [victim] = await holders();
    await hosts[victim].kill();
    trio.master = hosts[NAMES.find((name) => name !== victim)];
    expect(await nodesThroughVirtualIp()).toEqual(NAMES);
    await eventually(async () => expect(await holders()).toHaveLength(1));
  });

  chapter('a live master is not removed while the quorum needs it', async () => {
    const needed = NAMES.findLast((name) => name !== victim);
    await trio.edit((spec) => (spec.masters = spec.masters.filter((entry) => !entry[needed])));
    expect((await trio.reaches('QuorumAtRisk')).state.message).toContain(`${victim} down`);
    expect(await trio.etcdMembers()).toEqual(NAMES);
  });

  chapter('the dead master is removed, and its etcd member with it', async () => {
    await trio.edit((spec) => (spec.masters = nodeList(hosts).filter((entry) => !entry[victim])));
    await trio.reaches('Ready');
    const survivors = NAMES.filter((name) => name !== victim);
    expect([await trio.etcdMembers(), Object.keys(await trio.nodes())]).toEqual([survivors, survivors]);
  });

  chapter('when it comes back it is reset before it joins again', async () => {
    const resets = async () => kubeadmCalls(hosts[victim], 'reset');
    await hosts[victim].start();
    const before = await resets();
    await trio.edit((spec) => (spec.masters = nodeList(hosts)));
    await trio.reaches('Ready');
    expect([await trio.etcdMembers(), await resets()]).toEqual([NAMES, before + 1]);
  });

  chapter('the first master is wiped and replaced, and the CA and the workloads are unchanged', async () => {
    trio.master = hosts['cp-2'];
    await trio.deploy('web', 'cp-3');
    const workload = await trio.containersOf('-l app=web');
    const first = hosts['cp-1'];
    await first.wipe();
    await watchKubeadm(first);
    await trio.lookAgain();
    await trio.reaches('HostKeyChanged');
    expect(await m.cli(['trust', 'trio', 'cp-1'])).toMatchObject({ code: 0 });

    expect((await trio.reaches('Ready', { pass: ['HostKeyChanged'] })).kubeadm.identity).toBe(identity);
    expect([await kubeadmCalls(first, 'init'), await trio.etcdMembers()]).toEqual([0, NAMES]);
    expect(await first.readFile('/etc/kubernetes/pki/ca.crt')).toBe(
      await trio.master.readFile('/etc/kubernetes/pki/ca.crt'),
    );
    expect(await trio.containersOf('-l app=web')).toEqual(workload);
    await trio.deploy('client', 'cp-1');
    await trio.expectToReach('client', 'web');
  });
});
