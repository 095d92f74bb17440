import { setTimeout as sleep } from 'node:timers/promises';
import { SOFTWARES } from '../../domain/software/schema.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { watchApi } from './watch-api.js';

const NODE_PORT = 30080;
const PROCESSES = "pgrep -x 'kubelet|containerd|etcd|kube-apiserver|kube-proxy|keepalived'";
const VERSIONS = "dpkg-query -W -f '${Version} ' frozen libcore pinned; cat /etc/libcore.conf";

/** Asks each second, at every node as a load balancer would, and once more before it counts a failure. */
function watchService(hosts) {
  const failures = [];
  let isWatching = true;
  const ask = () =>
    Promise.any(
      hosts.map(({ address }) =>
        fetch(`http://${address}:${NODE_PORT}`, { signal: AbortSignal.timeout(5000) }).then((answer) => answer.text()),
      ),
    );
  const ended = (async () => {
    for (; isWatching; await sleep(1000))
      await ask()
        .catch(ask)
        .catch(() => failures.push(new Date().toISOString()));
  })();
  return async () => ((isWatching = false), await ended, failures);
}

describeWithKubernetesLab('patches on three masters and a worker', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let hosts, cluster, stopApiWatch, stopServiceWatch;
  afterAll(() => Promise.all([stopApiWatch?.(), stopServiceWatch?.()]));

  const onAll = (script) => Promise.all(hosts.map((host) => host.run(script)));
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

  chapter('a cluster serves a workload that has a disruption budget', async () => {
    await publish('1.0');
    hosts = await site().startNodes(4);
    await onAll(
      'apt-get update; apt-get install -y frozen libcore pinned; apt-mark hold frozen; echo mine >/etc/libcore.conf',
    );
    cluster = await new LabCluster(m, site(), 'patched', hosts[0]).create({
      masters: nodeList({ 'cp-1': hosts[0], 'cp-2': hosts[1], 'cp-3': hosts[2] }),
      workers: nodeList({ 'w-1': hosts[3] }),
      kubeadm: { virtualIP: { address: site().lab.segment.spareAddress() } },
    });
    const pins = [{ pinned: { version: '1.0' } }];
    const metadata = { namespace: 'default', name: 'pins', labels: { cluster: 'patched' } };
    await m.api.create(SOFTWARES, { metadata, spec: { masterSoftware: pins, workerSoftware: pins } });
    await cluster.reaches('Ready');

    const [labels, named] = [{ app: 'web' }, { name: 'web' }];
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
    await cluster.apply(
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
    await cluster.kubectl('rollout status deployment/web --timeout 150s');
  });

  chapter('with nothing to install, no node is drained and no process restarts', async () => {
    const state = async () => [await onAll(PROCESSES), await cluster.containersOf('-A')];
    const before = await state();
    await cluster.edit((spec) =>
      Object.assign(spec, { os: { patchLevel: 'november' }, health: { workloads: ['default/deployment/web'] } }),
    );
    const { kubeadm } = await cluster.reaches('Ready');
    expect([kubeadm.members.map(({ patchLevel }) => patchLevel), await state()]).toEqual([
      Array(4).fill('november'),
      before,
    ]);
  });

  chapter('plan lists what each node would install', async () => {
    await publish('2.0', { postinst: 'touch /run/reboot-required' });
    const text = await cluster.plan((spec) => (spec.os.patchLevel = 'december'));
    expect(text.match(/: 1 package, reboots only if one of them asks for it\n +libcore 1\.0 -> 2\.0\n/g)).toHaveLength(
      4,
    );
  });

  chapter('a master that stays off stalls the patch, and no other node is touched', async () => {
    stopApiWatch = watchApi((await m.cli(['kubeconfig', 'patched'])).stdout);
    stopServiceWatch = watchService(hosts);
    hosts[1].staysOff = true;
    await cluster.edit((spec) => (spec.os.patchLevel = 'december'));
    await eventually(() => expect(hosts[1].isOn).toBe(false), SLOWLY);
    await cluster.edit((spec) => (spec.os.rebootTimeout = '1s'));
    expect((await cluster.reaches('NodeDidNotReturn')).state.message).toMatch(/^cp-2 was asked to reboot/);
    expect(hosts.map(({ reboots }) => reboots)).toEqual([1, 1, 0, 0]);
    for (const host of hosts.slice(2)) expect(await host.run(VERSIONS)).toBe('1.0 1.0 1.0 mine\n');
  });

  chapter('the patch goes on by itself when that master is back, and nothing was ever out of service', async () => {
    await hosts[1].start();
    // The short timeout has done its job, and must not strike the other nodes.
    await eventually(async () => expect((await cluster.status()).rebooting).toBeUndefined(), SLOWLY);
    await cluster.edit((spec) => delete spec.os.rebootTimeout);
    await cluster.reaches('Ready');

    expect(hosts.map(({ reboots }) => reboots)).toEqual([1, 1, 1, 1]);
    expect(await onAll(VERSIONS)).toEqual(Array(4).fill('1.0 2.0 1.0 mine\n'));
    expect((await cluster.get('nodes')).items.filter(({ spec }) => spec.unschedulable)).toEqual([]);
    expect([(await stopApiWatch()).failures, await stopServiceWatch()]).toEqual([[], []]);
  });
});
