import { setTimeout as sleep } from 'node:timers/promises';
import { stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';

const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
const API_MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';

/** Settings that kubeadm accepts, and that end the process which reads them. */
const BAD_EDITS = {
  kubelet: {
    make: (config) => (config.KubeletConfiguration.imageGCHighThresholdPercent = 70),
    words: /imageGCHighThresholdPercent[^]*The kubelet said:[^]*imageGCLowThresholdPercent/,
    isOn: `grep -q 'imageGCHighThresholdPercent: 70' ${KUBELET_CONFIG}`,
  },
  'kube-apiserver': {
    make: (config) => config.ClusterConfiguration.apiServer.extraArgs.push({ name: 'event-tll', value: '2h' }),
    words: /apiServer\.extraArgs[^]*unknown flag: --event-tll/,
    isOn: `grep -q event-tll ${API_MANIFEST}`,
  },
  'kube-proxy': {
    make: (config) => (config.KubeProxyConfiguration.mode = 'bogus'),
    words: /KubeProxyConfiguration\.mode[^]*kube-proxy said:[^]*bogus/,
    isOn: 'grep -qs bogus /var/lib/kubelet/pods/*/volumes/kubernetes.io~configmap/kube-proxy/config.conf',
  },
};

const succeeds = async (host, command) => (await host.attempt(command)).code === 0;

export async function hostsWith(hosts, process) {
  const found = await Promise.all(hosts.map((host) => succeeds(host, BAD_EDITS[process].isOn)));
  return hosts.filter((_host, index) => found[index]);
}

const pidsOf = (hosts, process) =>
  Promise.all(hosts.map(async (host) => (await host.attempt(`pgrep -x ${process}`)).stdout));

async function untilItIsOnANode(cluster, hosts, process) {
  const deadline = Date.now() + cluster.pace.timeoutMs;
  while ((await hostsWith(hosts, process)).length === 0) {
    const state = stateOf(await cluster.read());
    if (state?.phase === 'Stalled' || Date.now() > deadline)
      throw new Error(`The edit has reached no node: ${JSON.stringify(state)}`);
    await sleep(500);
  }
}

/** Makes a bad edit, and sees it reach one node, come off again and stall. `meanwhile` runs once it is on that node. */
export async function expectRollback(cluster, hosts, process, meanwhile = undefined) {
  const before = await pidsOf(hosts, process);
  await cluster.edit((spec) => BAD_EDITS[process].make(spec.kubeadm.config));
  await untilItIsOnANode(cluster, hosts, process);
  await meanwhile?.();
  expect((await cluster.reaches('ChangeRolledBack')).state.message).toMatch(BAD_EDITS[process].words);

  await eventually(async () => {
    expect(await hostsWith(hosts, process)).toEqual([]);
    expect((await pidsOf(hosts, process)).map(Boolean)).toEqual(before.map(Boolean));
  }, cluster.pace);
  const after = await pidsOf(hosts, process);
  expect(after.filter((pid, index) => pid !== before[index])).toHaveLength(1);
  expect(
    await cluster.kubectl('get -n kube-system configmap kubeadm-config kubelet-config kube-proxy -o yaml'),
  ).not.toMatch(/Percent: 70|event-tll|bogus/);
}

export async function undoEdit(cluster) {
  await cluster.edit((spec) => (spec.kubeadm.config = cluster.config()));
  await cluster.reaches('Ready');
  expect(Object.values(await cluster.nodes())).not.toContain('NotReady');
}

export async function killWorker(m) {
  await m.worker.kill();
  await m.reviveWorker();
}
