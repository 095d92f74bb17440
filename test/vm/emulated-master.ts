import { STATIC_PODS } from '../../domain/node/paths.js';
import { LabCluster, nodeList } from '../support/kubeadm-cluster.js';

const args = (values) => ({ extraArgs: Object.entries(values).map(([name, value]) => ({ name, value })) });
// An emulated master is too slow to keep a lease, and with one master nobody competes for it.
const NO_LEASE = args({ 'leader-elect': 'false' });
// Nor does it answer probes in time, and each restart would only add to its load.
const NO_PROBES = Object.fromEntries(
  STATIC_PODS.map((name) => [
    `/etc/patches/${name}.json`,
    JSON.stringify({ spec: { containers: [{ name, livenessProbe: null, startupProbe: null }] } }),
  ]),
);

export const startVirtualMachine = (site) => site.startNode({ system: 'virtual-machine', files: NO_PROBES });

/** A one-node cluster, with the patience that emulation needs. */
export function createOn(vm, m, site, more = {}) {
  const { config } = site.kubeadm();
  Object.assign(config.ClusterConfiguration, { controllerManager: NO_LEASE, scheduler: NO_LEASE });
  config.InitConfiguration = {
    patches: { directory: '/etc/patches' },
    timeouts: { controlPlaneComponentHealthCheck: '15m', kubernetesAPICall: '5m' },
  };
  const cluster = new LabCluster(m, site, 'virtual', vm);
  cluster.pace = { timeoutMs: 35 * 60_000, intervalMs: 2000 };
  return cluster.create({ masters: nodeList({ vm }), kubeadm: { config, ...more } });
}
