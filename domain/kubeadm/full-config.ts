import { posix } from 'node:path';
import { isPlainMap } from '../resource/json.js';
import { digestOf } from '../resource/names.js';
import { ENCRYPTION_CONFIG, ENCRYPTION_FLAG } from './encryption.js';
import { FILES_FOLDER, filesNamedBy, withFilesFolder } from './files.js';
import { isWithin } from '../node/paths.js';
import { configured, type Settings } from './settings.js';

/** Where each static pod's settings lie in the ClusterConfiguration. */
export const SETTINGS_OF_PODS = {
  'kube-apiserver': ['apiServer'],
  'kube-controller-manager': ['controllerManager'],
  'kube-scheduler': ['scheduler'],
  etcd: ['etcd', 'local'],
};

type Document = Record<string, unknown>;

/** Maps are merged, and lists are joined, so that the user's names and arguments add to ours. */
export function merge(ours: unknown, theirs: unknown): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) return [...(ours as unknown[]), ...(theirs as unknown[])];
  if (!isPlainMap(ours) || !isPlainMap(theirs)) return theirs ?? ours;
  const keys = new Set([...Object.keys(ours), ...Object.keys(theirs)]);
  return Object.fromEntries([...keys].map((key) => [key, merge(ours[key], theirs[key])]));
}

export function listAt(value: unknown, key: string): Document[] {
  const list = configured(value, key);
  return Array.isArray(list) ? list.filter(isPlainMap) : [];
}

export function apiServerFlag({ config }: Pick<Settings, 'config'>, flag: string): unknown {
  return listAt(config.ClusterConfiguration?.apiServer, 'extraArgs').findLast(({ name }) => name === flag)?.value;
}

/** The user's `config`, with what `files`, `encryptSecrets` and `kubeProxy` add to it. */
export function fullConfigOf(settings: Settings): Settings['config'] {
  const config = withFilesFolder(settings.config);
  const additions = Object.values(SETTINGS_OF_PODS).map((keys) => {
    const own = configured(config.ClusterConfiguration, ...keys);
    const lists = Object.entries(additionsTo(own, settings, keys[0] === 'apiServer')).filter(([, list]) => list.length);
    return lists.length ? keys.reduceRight((inner: object, key) => ({ [key]: inner }), Object.fromEntries(lists)) : {};
  });
  const proxy = settings.kubeProxy === false ? { proxy: { disabled: true } } : {};
  const ClusterConfiguration = [...additions, proxy].reduce(merge, config.ClusterConfiguration ?? {}) as Document;
  return { ...config, ClusterConfiguration };
}

function additionsTo(own: unknown, settings: Settings, isApiServer: boolean): Record<string, object[]> {
  const files = filesNamedBy(own, settings.fileHashes);
  const namesFiles = Object.keys(files).length > 0;
  const encryption = isApiServer ? settings.encryption : undefined;
  const log = isApiServer && apiServerFlag(settings, 'audit-log-path');
  const logFolder = typeof log === 'string' && /^\/[^/]+\//.test(log) ? posix.dirname(log) : undefined;
  const volume = (name: string, path: string, readOnly: boolean): object[] =>
    listAt(own, 'extraVolumes').some(({ mountPath }) =>
      [path, readOnly ? '' : log].some((each) => isWithin(String(each), String(mountPath).replace(/\/$/, ''))),
    )
      ? []
      : [{ name, hostPath: path, mountPath: path, readOnly, pathType: 'DirectoryOrCreate' }];
  return {
    extraArgs: encryption ? [{ name: ENCRYPTION_FLAG, value: ENCRYPTION_CONFIG }] : [],
    extraVolumes: [
      ...(namesFiles ? volume('metalflow-files', FILES_FOLDER, true) : []),
      ...(logFolder ? volume('metalflow-audit-log', logFolder, false) : []),
    ],
    // The kubelet restarts a static pod only for a new manifest, and the pod reads its files only as it starts.
    extraEnvs:
      namesFiles || encryption ? [{ name: 'METALFLOW_FILES', value: `v${digestOf([files, encryption])}` }] : [],
  };
}
