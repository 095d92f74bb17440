import { LabCluster } from '../support/kubeadm-cluster.js';

/** Far longer than any wait takes on a busy machine. It only ends a test that has failed. */
export const PATIENTLY = { timeoutMs: 15 * 60_000, intervalMs: 1000 };

// By default the kubelet tries a pod again after a minute, and renews the Lease that the gate waits for every 10 s.
export const BRISK_KUBELET = { syncFrequency: '10s', fileCheckFrequency: '5s', nodeLeaseDurationSeconds: 24 };
// Without it, open watches keep an API server that no longer listens alive until the kubelet kills it.
const END_WATCHES = { name: 'shutdown-watch-termination-grace-period', value: '2s' };
// The caches of some 70 resources are most of what an idle API server costs.
const NO_WATCH_CACHE = { name: 'watch-cache', value: 'false' };
export const BRISK_API_SERVER = [END_WATCHES, NO_WATCH_CACHE];

const PATCHES = '/etc/patches';
const startupPatch = (name) => ({
  spec: { containers: [{ name, startupProbe: { initialDelaySeconds: 2, periodSeconds: 2, failureThreshold: 120 } }] },
});

/** The files for each host of a `BriskMasters`. Its static pods pass the same probes, which are asked more often. */
export const BRISK_PROBES = Object.fromEntries(
  ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) => [
    `${PATCHES}/${name}.json`,
    JSON.stringify(startupPatch(name)),
  ]),
);

function briskConfig(site) {
  const { config } = site.kubeadm();
  Object.assign(config.KubeletConfiguration, BRISK_KUBELET);
  config.ClusterConfiguration.apiServer = { extraArgs: [...BRISK_API_SERVER] };
  return config;
}

/** A cluster with one master, whose spec shortens the waits that Kubernetes only sits through. */
export class BriskCluster extends LabCluster {
  pace = PATIENTLY;

  /** Nobody competes for the leases, and a busy machine would lose them. */
  config() {
    const config = briskConfig(this.site);
    for (const part of ['controllerManager', 'scheduler'])
      config.ClusterConfiguration[part] = { extraArgs: [{ name: 'leader-elect', value: 'false' }] };
    return config;
  }

  create({ kubeadm = {}, ...spec }) {
    return super.create({ ...spec, kubeadm: { config: this.config(), ...kubeadm } });
  }
}

/** The same with several masters. Their hosts need `BRISK_PROBES`. */
export class BriskMasters extends BriskCluster {
  config() {
    const withPatches = () => ({ patches: { directory: PATCHES } });
    return { ...briskConfig(this.site), InitConfiguration: withPatches(), JoinConfiguration: withPatches() };
  }
}
