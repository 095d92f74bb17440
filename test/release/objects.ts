// Objects as a user writes them, with no help from today's code.
import { ETCD_TAG_WITH_ETCDUTL } from '../../lab/hosts/kubernetes-lab.js';

const apiVersion = 'bpa.akraino.org/v1alpha1';
export const PROVISIONINGS = { apiVersion, kind: 'Provisioning', plural: 'provisionings', namespaced: true };
export const SOFTWARES = { apiVersion, kind: 'Software', plural: 'softwares', namespaced: true };
export const ROLLOUTS = { apiVersion, kind: 'Rollout', plural: 'rollouts', namespaced: false };

export const named = (name) => ({ namespace: 'default', name });
export const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: named(name), stringData });
export const configMap = (name, data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: named(name), data });
export const rollout = (name, waves) => ({ apiVersion, kind: 'Rollout', metadata: { name }, spec: { waves } });

export function provisioning(name, spec, labels = undefined) {
  return { apiVersion, kind: 'Provisioning', metadata: { ...named(name), labels }, spec };
}

export function workerSoftware(name, cluster) {
  const metadata = { ...named(name), labels: { cluster } };
  return { apiVersion, kind: 'Software', metadata, spec: { workerSoftware: [name] } };
}

/** A `spec.kubeadm` for the lab that every release takes, with settings of the user's own. */
export function kubeadmSpec(site, version = undefined) {
  const kubeadm = site.kubeadm(version);
  // On a busy machine a component that loses its election exits, which would pass for a restart of ours.
  const unelected = () => ({ extraArgs: [{ name: 'leader-elect', value: 'false' }] });
  Object.assign(kubeadm.config.ClusterConfiguration, {
    apiServer: { extraArgs: [{ name: 'event-ttl', value: '2h' }] },
    controllerManager: unelected(),
    scheduler: unelected(),
    // The first release can back up no other.
    etcd: { local: { imageTag: ETCD_TAG_WITH_ETCDUTL } },
  });
  kubeadm.config.KubeletConfiguration.maxPods = 77;
  return { ...kubeadm, backup: { schedule: '0 0 29 2 *' } };
}
