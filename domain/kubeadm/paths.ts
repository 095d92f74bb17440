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
  /** The version that `kubeadm upgrade` has finished for. */
  upgraded: `${STATE}/upgraded`,
  /** The version that the kubelet runs until its restart. */
  upgrading: `${STATE}/upgrading`,
  config: `${STATE}/kubeadm.yaml`,
  routes: `${STATE}/routes.sh`,
  keepalived: `${STATE}/keepalived.conf`,
  apiCheck: `${STATE}/check-api.sh`,
  proxy: `${STATE}/proxy.env`,
  backups: `${STATE}/backups`,
  staged: `${STATE}/restore`,
  restored: `${STATE}/restored`,
};

export const PKI = '/etc/kubernetes/pki';
export const ADMIN_CONF = '/etc/kubernetes/admin.conf';
export const UNITS = '/etc/systemd/system';

/** What all masters share, within the PKI folder. */
export const SHARED_PKI = ['ca', 'front-proxy-ca', 'etcd/ca']
  .flatMap((name) => [`${name}.crt`, `${name}.key`])
  .concat('sa.key', 'sa.pub');
