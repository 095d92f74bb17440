import { PATHS } from '../../domain/node/paths.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import { conditionOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, OWN_POD, startWatchedNodes, staticPod } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { expectRollback, undoEdit } from './bad-edits.js';
import { BRISK_PROBES, BriskMasters, PATIENTLY } from './brisk-cluster.js';
import { testMovingMasters } from './moving-masters.js';
import { shareCluster } from './shared-cluster.js';
import { nodesThroughKubeconfig, watchApi } from './watch-api.js';
import { watchService } from './watch-service.js';

const NODE_PORT = 30080;
const PROCESSES = "pgrep -x 'kubelet|containerd|etcd|kube-apiserver|kube-proxy|keepalived'";
const VERSIONS = "dpkg-query -W -f '${Version} ' frozen libcore pinned; cat /etc/libcore.conf";

describeWithKubernetesLab('three masters behind a virtual IP', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => trio);
  const NAMES = ['cp-1', 'cp-2', 'cp-3'];
  let hosts, trio, address, identity, victim, stopApiWatch, stopServiceWatch;
  afterAll(() => Promise.all([stopApiWatch?.(), stopServiceWatch?.()]));

  const holders = async () => {
    const holds = async (host) => host.isOn && (await host.run('ip address')).includes(`${address}/32`);
    const found = await Promise.all(NAMES.map((name) => holds(hosts[name])));
    return NAMES.filter((_name, index) => found[index]);
  };
  const all = () => Object.values(hosts);
  const onAll = (script) => Promise.all(all().map((host) => host.run(script)));
  const publish = async (version, scripts = {}) => {
    const { packages } = site().lab;
    await packages.add({
      name: 'libcore',
      version,
      files: { 'etc/libcore.conf': version },
      conffiles: ['/etc/libcore.conf'],
      scripts,
    });
    for (const name of ['frozen', 'pinned']) await packages.add({ name, version });
  };

  chapter('come up, though one join fails after it has made an etcd member', async () => {
    const started = await startWatchedNodes(site(), 3, { files: BRISK_PROBES });
    hosts = Object.fromEntries(NAMES.map((name, index) => [name, started[index]]));
    address = site().lab.segment.spareAddress();
    await hosts['cp-2'].run('touch /run/fail-join');
    await hosts['cp-2'].writeFile(OWN_POD, staticPod(site().toolboxImage));
    trio = await new BriskMasters(m, site(), 'trio', hosts['cp-1']).create({
      masters: nodeList(hosts),
      kubeadm: { virtualIP: { address } },
    });

    const { kubeadm } = await trio.reaches('Ready');
    ({ identity } = kubeadm);
    expect(kubeadm.server).toBe(`https://${address}:6443`);
    expect(await nodesThroughKubeconfig(trio)).toEqual(NAMES);
    expect(await trio.etcdMembers()).toEqual(NAMES);
    expect(await kubeadmCalls(hosts['cp-2'], 'join')).toBe(2);
    expect(await hosts['cp-2'].readFile(OWN_POD)).toContain('balancer');
    await eventually(async () => expect(await holders()).toHaveLength(1));
  });

  aside('a flag that kills the API server stops at one master, and the API answers throughout', async () => {
    stopApiWatch = await watchApi(trio);
    await expectRollback(trio, all(), 'kube-apiserver');
    await undoEdit(trio);
    const { answers, failures } = await stopApiWatch();
    expect([failures, answers > 0]).toEqual([[], true]);
  });

  chapter('the API answers after the master that holds the address is killed', async () => {
    await trio.edit((spec) => (spec.health = { interval: '15s' }));
    await trio.reaches('Ready');
    [victim] = await holders();
    await hosts[victim].kill();
    trio.master = hosts[NAMES.find((name) => name !== victim)];
    expect(await nodesThroughKubeconfig(trio)).toEqual(NAMES);
    await eventually(async () => expect(await holders()).toHaveLength(1));
  });

  aside('a health check names that master', async () => {
    const named = { status: 'False', message: expect.stringContaining(`${victim} is down`) };
    await eventually(async () => expect(conditionOf(await trio.read(), 'Healthy')).toMatchObject(named), {
      ...PATIENTLY,
      timeoutMs: 240_000,
    });
  });

  chapter('a live master is not removed while the quorum needs it', async () => {
    const needed = NAMES.findLast((name) => name !== victim);
    await trio.edit((spec) => {
      delete spec.health;
      spec.masters = spec.masters.filter((entry) => !entry[needed]);
    });
    expect((await trio.reaches('QuorumAtRisk')).state.message).toContain(`${victim} down`);
    expect(await trio.etcdMembers()).toEqual(NAMES);
  });

  chapter('the dead master is removed, and its etcd member with it', async () => {
    await trio.edit((spec) => (spec.masters = nodeList(hosts).filter((entry) => !entry[victim])));
    await trio.reaches('Ready');
    const survivors = NAMES.filter((name) => name !== victim);
    expect([await trio.etcdMembers(), Object.keys(await trio.nodes())]).toEqual([survivors, survivors]);
  });

  chapter(
    "when it comes back it is reset before it joins again, with no need of the administrators' binding",
    async () => {
      const resets = async () => kubeadmCalls(hosts[victim], 'reset');
      await hosts[victim].start();
      const before = await resets();
      await trio.kubectl('delete clusterrolebinding kubeadm:cluster-admins');
      await trio.edit((spec) => (spec.masters = nodeList(hosts)));
      expect((await trio.reaches('Ready')).kubeadm.identity).toBe(identity);
      expect([await trio.etcdMembers(), await resets()]).toEqual([NAMES, before + 1]);
      await trio.master
        .run(`kubectl --server https://${trio.master.address}:6443 --certificate-authority /etc/kubernetes/pki/ca.crt \\
      --client-certificate ${PATHS.ownLogin} --client-key ${PATHS.ownLogin} \\
      create clusterrolebinding own --clusterrole cluster-admin --group kubeadm:cluster-admins`);
    },
  );

  chapter('they get packages to patch, and a workload that has a disruption budget', async () => {
    await publish('1.0');
    await onAll(
      'apt-get update; apt-get install -y frozen libcore pinned; apt-mark hold frozen; echo mine >/etc/libcore.conf',
    );
    const pins = [{ pinned: { version: '1.0' } }];
    const metadata = { namespace: 'default', name: 'pins', labels: { cluster: 'trio' } };
    await m.api.create(SOFTWARES, { metadata, spec: { masterSoftware: pins } });
    await m.reaches(SOFTWARES, { namespace: 'default', name: 'pins' }, 'Ready', PATIENTLY);

    const [labels, named] = [{ app: 'shop' }, { name: 'shop' }];
    const container = {
      ...named,
      image: site().toolboxImage,
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    };
    const pod = {
      tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
      containers: [container],
    };
    const selector = { matchLabels: labels };
    await trio.apply(
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: named,
        spec: { replicas: 2, selector, template: { metadata: { labels }, spec: pod } },
      },
      { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: named, spec: { selector, minAvailable: 1 } },
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: named,
        spec: { type: 'NodePort', selector: labels, ports: [{ port: 8080, nodePort: NODE_PORT }] },
      },
    );
    await trio.kubectl('rollout status deployment/shop --timeout 150s');
  });

  chapter('with nothing to install, no node is drained and no process restarts', async () => {
    const state = async () => [await onAll(PROCESSES), await trio.containersOf('-l app=shop')];
    const before = await state();
    await trio.edit((spec) =>
      Object.assign(spec, { os: { patchLevel: 'november' }, health: { workloads: ['default/deployment/shop'] } }),
    );
    const { kubeadm } = await trio.reaches('Ready');
    expect([kubeadm.members.map(({ patchLevel }) => patchLevel), await state()]).toEqual([
      Array(3).fill('november'),
      before,
    ]);
  });

  aside('plan lists what each node would install', async () => {
    await publish('2.0', { postinst: 'touch /run/reboot-required' });
    const text = await trio.plan((spec) => (spec.os.patchLevel = 'december'));
    expect(text.match(/: 1 package, reboots only if one of them asks for it\n +libcore 1\.0 -> 2\.0\n/g)).toHaveLength(
      3,
    );
  });

  chapter('a master that stays off stalls the patch, and no other node is touched', async () => {
    stopApiWatch = await watchApi(trio);
    stopServiceWatch = watchService(all(), NODE_PORT);
    hosts['cp-2'].staysOff = true;
    await trio.edit((spec) => (spec.os.patchLevel = 'december'));
    await eventually(() => expect(hosts['cp-2'].isOn).toBe(false), PATIENTLY);
    await trio.edit((spec) => (spec.os.rebootTimeout = '1s'));
    expect((await trio.reaches('NodeDidNotReturn')).state.message).toMatch(/^cp-2 was asked to reboot/);
    expect(all().map(({ reboots }) => reboots)).toEqual([1, 1, 0]);
    expect(await hosts['cp-3'].run(VERSIONS)).toBe('1.0 1.0 1.0 mine\n');
  });

  chapter('the patch goes on by itself when that master is back, and nothing was ever out of service', async () => {
    await hosts['cp-2'].start();
    // The short timeout has done its job, and must not strike the other nodes.
    await eventually(async () => expect((await trio.status()).rebooting).toBeUndefined(), PATIENTLY);
    await trio.edit((spec) => delete spec.os.rebootTimeout);
    await trio.reaches('Ready');

    expect(all().map(({ reboots }) => reboots)).toEqual([1, 1, 1]);
    expect(await onAll(VERSIONS)).toEqual(Array(3).fill('1.0 2.0 1.0 mine\n'));
    expect((await trio.get('nodes')).items.filter(({ spec }) => spec.unschedulable)).toEqual([]);
    expect([(await stopApiWatch()).failures, await stopServiceWatch()]).toEqual([[], []]);
  });

  describe('whose addresses change', () => testMovingMasters(chapter, () => ({ trio, hosts })));
});
