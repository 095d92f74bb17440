import { archiveName, manifestOf } from '../../../domain/kubeadm/backup.js';
import { ADMIN_CONF, PATHS, PKI, SHARED_PKI, STATE } from '../../../domain/kubeadm/paths.js';
import { sh } from '../../../domain/ssh/shell.js';
import { ETCD_LOGIN, etcdTool, LOCAL_ETCD } from '../etcd.js';
import { hostChanged, put, runToTheEnd, type InspectedHost } from '../node-access.js';

const WORK = `${STATE}/backup-in-progress`;

export interface BackupOrder {
  /** Backups of one series are counted together. */
  series: 'scheduled' | 'manual' | 'upgrade';
  /** Names the backup, so that a repeated attempt makes no second one. */
  at: string;
  keep: number;
}

/** Writes a checked snapshot and the cluster's keys to one archive on a master, and gives its path there. */
export async function takeBackup(
  { host, report }: InspectedHost,
  cluster: string,
  order: BackupOrder,
): Promise<string> {
  const manifest = manifestOf(report, cluster, order.at);
  if (!manifest) throw hostChanged(host);
  const path = `${PATHS.backups}/${archiveName(order.series, order.at)}`;
  const snapshot = `${WORK}/snapshot.db`;
  await runToTheEnd(host, {
    what: `The backup of ${order.at}`,
    reason: 'BackupFailed',
    script: [
      sh`[ ! -e ${path} ] || exit 0
umask 077; rm -rf ${WORK}; mkdir -p ${WORK}/pki ${PATHS.backups}; trap ${`rm -rf ${WORK}`} EXIT
image=$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml)`,
      etcdTool(
        [WORK, PKI],
        'etcdctl',
        '--endpoints',
        LOCAL_ETCD,
        ...ETCD_LOGIN,
        '--command-timeout=15m',
        'snapshot',
        'save',
        snapshot,
      ),
      etcdTool([WORK], 'etcdutl', 'snapshot', 'status', snapshot),
      put(`${WORK}/backup.json`, JSON.stringify(manifest)),
      sh`(cd ${PKI}; cp --parents ${SHARED_PKI} ${WORK}/pki); cp ${ADMIN_CONF} ${WORK}
cd ${WORK}; tar -czf archive backup.json admin.conf pki snapshot.db; gzip --test <archive; sync archive; mv archive ${path}
ls -r ${PATHS.backups}/${order.series}-*.tar.gz | tail -n +${order.keep + 1} | xargs rm -f`,
    ],
  });
  return path;
}
