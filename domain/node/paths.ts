/** Our files on a host. */
export const STATE = '/var/lib/metalflow/kubeadm';

export const PATHS = {
  /** Which cluster has written to the host. */
  owner: `${STATE}/owner.json`,
  prepared: `${STATE}/prepared`,
  /** Written before an init, a join or a reset changes anything. */
  begun: `${STATE}/begun`,
  /** Written last of all, by the command that ran the init or the join. */
  member: `${STATE}/member.json`,
  configured: `${STATE}/configured`,
  /** There until pods on a new node have shown that they can talk. */
  unproven: `${STATE}/unproven`,
  /** There from the adoption of a node until something disturbs it. */
  asAdopted: `${STATE}/as-adopted`,
  /** The name of containerd's package, if the hold on it is ours. */
  heldRuntime: `${STATE}/held-runtime`,
  /** The version that `kubeadm upgrade` has finished for. */
  upgraded: `${STATE}/upgraded`,
  /** The version of the kubelet that was started last, until the node is back from its upgrade. */
  upgrading: `${STATE}/upgrading`,
  config: `${STATE}/kubeadm.yaml`,
  /** On a master: the settings that the cluster runs on, and the changes that have failed. */
  accepted: `${STATE}/accepted.json`,
  /** On a master: the version that the latest snapshot before an upgrade was taken for. */
  snapshotFor: `${STATE}/snapshot-for`,
  /** On a master: the same for a patch. */
  patchSnapshotFor: `${STATE}/patch-snapshot-for`,
  /** The patch levels and reboots that the host has had, and the one that is under way. */
  patches: `${STATE}/patches.json`,
  routes: `${STATE}/routes.sh`,
  keepalived: `${STATE}/keepalived.conf`,
  apiCheck: `${STATE}/check-api.sh`,
  proxy: `${STATE}/proxy.env`,
  /** The registries that the node has been given, with their logins. */
  registries: `${STATE}/registries.json`,
  /** The hash of what containerd was last started with. */
  containerd: `${STATE}/containerd`,
  replacedManifests: `${STATE}/replaced-manifests`,
  backups: `${STATE}/backups`,
  staged: `${STATE}/restore`,
  unpacked: `${STATE}/restore-in-progress`,
  restored: `${STATE}/restored`,
  /** There until the restored cluster has been brought in line with its hosts. */
  restoring: `${STATE}/restoring`,
};

export const PKI = '/etc/kubernetes/pki';
export const ADMIN_CONF = '/etc/kubernetes/admin.conf';
export const UNITS = '/etc/systemd/system';
export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
export const PROXY_DROP_IN = `${UNITS}/containerd.service.d/metalflow-proxy.conf`;

export const KERNEL_FILES = {
  modules: '/etc/modules-load.d/metalflow.conf',
  // Read last, so that it wins over the host's sysctl.conf.
  sysctls: '/etc/sysctl.d/zz-metalflow.conf',
  // Read early, so that a limit of the user's own wins.
  limits: '/etc/sysctl.d/10-metalflow-limits.conf',
};

export const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function manifestPath(pod: string): string {
  return `/etc/kubernetes/manifests/${pod}.yaml`;
}

/** What all masters share, within the PKI folder. */
export const SHARED_PKI = ['ca', 'front-proxy-ca', 'etcd/ca']
  .flatMap((name) => [`${name}.crt`, `${name}.key`])
  .concat('sa.key', 'sa.pub');

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}
