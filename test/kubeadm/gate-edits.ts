// What the tests of the gate do to a simulated cluster, and how they look at it.
import { KUBE_PROXY_TRIAL } from '../../domain/kubeadm/gate/kube-proxy.js';
import { PATHS } from '../../domain/node/paths.js';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';

export const kubelet = (settings) => (spec) => Object.assign(spec.kubeadm.config.KubeletConfiguration, settings);
export const proxy = (settings) => (spec) => Object.assign(spec.kubeadm.config.KubeProxyConfiguration, settings);
export const flag =
  (name, part = 'apiServer') =>
  (spec) =>
    (spec.kubeadm.config.ClusterConfiguration[part] = { extraArgs: [{ name, value: '2h' }] });
export const undo = (spec) =>
  (spec.kubeadm.config = { ClusterConfiguration: {}, KubeletConfiguration: {}, KubeProxyConfiguration: {} });
export const inAHurry = (spec) => (spec.kubeadm.nodeTimeout = '1m');

export const reached = (cluster, process, text) => [...new Set(cluster.whereDid(`start ${process}`, text))];
export const stored = (cluster) =>
  JSON.stringify(
    cluster.inside.objects.list(CONFIG_MAPS).filter(({ metadata }) => metadata.name !== KUBE_PROXY_TRIAL.name),
  );
export const acceptedOn = (cluster) => JSON.parse(cluster.hosts['cp-1'].text(PATHS.accepted)).accepted;
export const hasAnywhere = (cluster, text) =>
  Object.values(cluster.hosts).some((host) =>
    [...host.files].some(([path, content]) => path !== PATHS.accepted && content.includes(text)),
  );

export async function rolledBack(cluster, edit) {
  await cluster.edit(edit);
  return (await cluster.reaches('ChangeRolledBack')).state.message;
}

export const BAD_EDITS = [
  ['kubelet', kubelet({ imageGCHighThresholdPercent: 70 }), 'Percent: 70', 'w-1', 'must be less than'],
  ['kube-apiserver', flag('event-tll'), 'event-tll', 'cp-', 'unknown flag'],
  ['kube-proxy', proxy({ mode: 'bogus' }), 'bogus', 'w-1', 'Invalid value'],
];

export function mishapsOn(site) {
  /** Makes `maxPods: 13`, or any setting with 13 in it, have this effect. */
  const thirteen = (process, fault, node = undefined) =>
    site.faults.push({
      process,
      when: (config, name) => /\b13/.test(config) && (node ?? name) === name,
      words: 'unlucky',
      ...fault,
    });

  /** Runs `action` before the first call that fits. */
  function before(method, host, action) {
    site.beforeCall = (call) => {
      if (call.method !== method || (host && call.address !== host.address)) return undefined;
      site.beforeCall = undefined;
      return action(call);
    };
  }

  return { thirteen, before };
}
