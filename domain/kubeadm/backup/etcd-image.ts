import type { Settings } from '../../features/pools.js';
import { isOlder, minorOf, oldest, versionIn } from '../../node/version.js';
import { configured } from '../../resource/documents.js';
import type { Obstacle } from '../../resource/problem.js';
import { refusal } from '../spec/refused-edits.js';

export type SnapshotTool = 'etcdctl' | 'etcdutl';

const FIRST_WITH_ETCDUTL = '3.6.5';
const FIRST_FIT_FOR_3_6 = '3.5.26';
const FIRST_MINOR_WITH_3_6 = 34;

/**
 * The program in kubeadm's image of this etcd that checks and restores a snapshot. In 3.6 etcdctl lost that ability,
 * and the first images of 3.6 have no etcdutl.
 */
export function snapshotToolOf(etcdVersion: string | undefined): SnapshotTool | undefined {
  if (!etcdVersion || !isOlder(etcdVersion, FIRST_WITH_ETCDUTL)) return 'etcdutl';
  return isOlder(etcdVersion, '3.6.0') ? 'etcdctl' : undefined;
}

/** The same settings, with the oldest image of etcd 3.6 that can restore a snapshot. */
export function withEtcdutl(settings: Settings): Settings {
  const { config } = settings;
  const local = {
    ...(configured(config, 'ClusterConfiguration', 'etcd', 'local') as object),
    imageTag: `${FIRST_WITH_ETCDUTL}-0`,
  };
  return {
    ...settings,
    config: { ...config, ClusterConfiguration: { ...config.ClusterConfiguration, etcd: { local } } },
  };
}

/** Coming from an older etcd, 3.6 may bring back members that were removed long ago, and lose its quorum. */
export function refuseEtcdUpgrade(running: string[], { config, version }: Settings): Obstacle | undefined {
  const tag = configured(config, 'ClusterConfiguration', 'etcd', 'local', 'imageTag');
  const pinned = typeof tag === 'string' ? versionIn(tag) : undefined;
  const isNew = (etcd: string): boolean => !isOlder(etcd, '3.6.0');
  const wantsNew = tag === undefined ? minorOf(version) >= FIRST_MINOR_WITH_3_6 : pinned && isNew(pinned);
  const low = oldest(running);
  // An upgrade that has begun must be able to end.
  if (!wantsNew || !low || !isOlder(low, FIRST_FIT_FOR_3_6) || running.some(isNew)) return undefined;
  return refusal(
    'EtcdUpgradeNeeded',
    `This edit brings etcd 3.6, which must follow ${FIRST_FIT_FOR_3_6} or later, and the cluster runs ${low}. ` +
      `Set spec.kubeadm.config.ClusterConfiguration.etcd.local.imageTag to ${FIRST_FIT_FOR_3_6}-0. ` +
      `Once the cluster is Ready on Kubernetes ${version}, remove that setting to go on to etcd 3.6.`,
  );
}
