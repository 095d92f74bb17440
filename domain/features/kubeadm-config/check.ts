import { configured } from '../../resource/documents.js';
import { duration } from '../../resource/fields.js';
import type { FieldIssue } from '../../resource/validation.js';
import type { WithConfig } from './config.js';

export const RENEW_AHEAD_MS = 30 * 86_400_000;

const LARGEST_CONFIG = 64 * 1024;
const OURS = 'Metalflow sets it for each node';

const RESERVED: Record<string, string> = {
  'ClusterConfiguration.kubernetesVersion': 'use spec.kubeadm.version',
  'ClusterConfiguration.controlPlaneEndpoint': 'use spec.kubeadm.controlPlaneEndpoint',
  'ClusterConfiguration.imageRepository': 'use spec.kubeadm.imageRepository',
  'ClusterConfiguration.networking.podSubnet': 'use spec.PodSubnet',
  'ClusterConfiguration.networking.serviceSubnet': 'use spec.kubeadm.serviceSubnet',
  'ClusterConfiguration.certificatesDir': 'renewals and backups need the default',
  'ClusterConfiguration.etcd.external': 'etcd runs on the masters',
  'ClusterConfiguration.etcd.local.dataDir': 'resets and restores need the default; mount your disk at /var/lib/etcd',
  'InitConfiguration.bootstrapTokens': 'each join gets a token of its own',
  'InitConfiguration.certificateKey': 'each join gets a key of its own',
  'InitConfiguration.localAPIEndpoint': OURS,
  'InitConfiguration.nodeRegistration.name': OURS,
  'InitConfiguration.nodeRegistration.taints': "use the node's taints",
  'JoinConfiguration.discovery': OURS,
  'JoinConfiguration.controlPlane': OURS,
  'JoinConfiguration.nodeRegistration.name': OURS,
  'JoinConfiguration.nodeRegistration.taints': "use the node's taints",
  'KubeletConfiguration.cgroupDriver': 'containerd is set up for the systemd driver',
};

/** What an adopted cluster may keep, though Metalflow would set it otherwise. */
const ADOPTED: Record<string, string> = {
  'ClusterConfiguration.controlPlaneEndpoint': '',
  'ClusterConfiguration.networking.podSubnet': '',
  'KubeletConfiguration.cgroupDriver': 'cgroupfs',
};

const ARGUMENT_LISTS = [
  'ClusterConfiguration.apiServer.extraArgs',
  'ClusterConfiguration.controllerManager.extraArgs',
  'ClusterConfiguration.scheduler.extraArgs',
  'ClusterConfiguration.etcd.local.extraArgs',
  'InitConfiguration.nodeRegistration.kubeletExtraArgs',
  'JoinConfiguration.nodeRegistration.kubeletExtraArgs',
];

const VALIDITY = 'ClusterConfiguration.certificateValidityPeriod';

function isArgument(item: unknown): boolean {
  return typeof configured(item, 'name') === 'string' && typeof configured(item, 'value') === 'string';
}

/** Faults of `spec.kubeadm.config`, with paths from there. kubeadm itself checks the rest, before it changes a host. */
export function checkConfig({ config, adopt }: WithConfig & { adopt?: object }): FieldIssue[] {
  if (JSON.stringify(config).length > LARGEST_CONFIG) return [{ path: [], message: 'may be at most 64 KiB' }];
  const valueAt = (field: string): unknown => configured(config, ...field.split('.'));
  const issues: FieldIssue[] = [];
  const add = (field: string, message: string): void => {
    if (valueAt(field) !== undefined) issues.push({ path: field.split('.'), message });
  };

  for (const [field, why] of Object.entries(RESERVED))
    if (!adopt || valueAt(field) !== ADOPTED[field]) add(field, `cannot be set here: ${why}`);
  for (const kind of Object.keys(config)) {
    for (const field of ['apiVersion', 'kind']) add(`${kind}.${field}`, 'cannot be set here: remove it');
  }
  for (const field of ARGUMENT_LISTS) {
    const list = valueAt(field);
    if (Array.isArray(list) && list.every(isArgument)) continue;
    add(field, 'must be a list of names and values as text, such as [{name: v, value: "2"}]');
  }
  if ((duration.safeParse(valueAt(VALIDITY)).data ?? Infinity) < 2 * RENEW_AHEAD_MS) {
    add(VALIDITY, 'must be at least 1440h, since certificates are renewed 30 days before they end');
  }
  return issues;
}
