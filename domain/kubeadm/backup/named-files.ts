import { posix } from 'node:path';
import { fullConfigOf, SETTINGS_OF_PODS } from '../../features/control-plane/full-config.js';
import { ENCRYPTION_FLAG, ENCRYPTION_FOLDER } from '../../features/encryption/stages.js';
import { FILES_FOLDER } from '../../features/files/references.js';
import type { Settings } from '../../features/pools.js';
import { isWithin, PKI } from '../../node/paths.js';
import { configured, listAt } from '../../resource/documents.js';
import { nodeOptionsOf } from '../config.js';

const OUTPUT_FLAG = /(log-(path|file|dir|outputs)|(data|wal|cert|plugin)-dir)$/;

// What belongs to one host, and what kubeadm writes on each master itself.
const NOT_PORTABLE = [
  /^\/(proc|sys|dev|run|tmp|usr|var\/(run|log|lib\/(etcd|kubelet|metalflow)))(\/|$)/,
  /^\/etc\/(ssl\/certs|ca-certificates|pki|localtime|hosts|resolv\.conf|machine-id)(\/|$)/,
  /^\/etc\/kubernetes\/((manifests|tmp)\/|(admin|super-admin|kubelet|scheduler|controller-manager)\.conf$)/,
  /^\/etc\/kubernetes\/pki\/(apiserver(-(kubelet|etcd)-client)?|front-proxy-(ca|client)|ca|sa)\.(crt|key|pub)$/,
  /^\/etc\/kubernetes\/pki\/etcd\/(ca|server|peer|healthcheck-client)\.(crt|key)$/,
];

/** Paths on a master that the control plane's settings name, and that kubeadm does not make. */
export interface NamedFiles {
  /** Named by a flag. The control plane does not start without them. */
  files: string[];
  /** Mounted, or a folder of patches. A file in them may be named by another file. */
  folders: string[];
  /** The configuration that Secrets are encrypted with, which must be the same on every master. */
  key?: string;
}

export function isPortable(path: string): boolean {
  return !NOT_PORTABLE.some((pattern) => pattern.test(path));
}

const tidy = (path: unknown): string => posix.resolve('/', String(path));

export function namedFilesOf(settings: Settings): NamedFiles {
  const config = fullConfigOf(settings);
  const flags: { name: string; path: string }[] = [];
  const folders = [true, false].flatMap((ranInit) => nodeOptionsOf(settings, ranInit).patches ?? []).map(tidy);
  if (settings.fileHashes) folders.unshift(FILES_FOLDER);
  if (settings.encryption) folders.unshift(ENCRYPTION_FOLDER);
  for (const keys of Object.values(SETTINGS_OF_PODS)) {
    const component = configured(config.ClusterConfiguration, ...keys);
    const volumes = listAt(component, 'extraVolumes').map(({ hostPath, mountPath }) => ({
      host: tidy(hostPath),
      pod: tidy(mountPath),
    }));
    folders.push(...volumes.map(({ host }) => host));
    const mounts = [...volumes, { host: PKI, pod: PKI }].sort((a, b) => b.pod.length - a.pod.length);
    for (const { name, value } of listAt(component, 'extraArgs')) {
      // Some flags take several files, as in cert,key:names.
      for (const path of String(value)
        .split(/[,:]/)
        .filter((part) => /^\/[^/]/.test(part))
        .map(tidy)) {
        const mount = mounts.find(({ pod }) => isWithin(path, pod));
        if (mount) flags.push({ name: String(name), path: mount.host + path.slice(mount.pod.length) });
      }
    }
  }
  const outputs = flags.filter(({ name }) => OUTPUT_FLAG.test(name));
  const inputs = flags.filter((flag) => !outputs.includes(flag) && isPortable(flag.path));
  const holdsOutput = (folder: string): boolean => outputs.some(({ path }) => isWithin(path, folder));
  return {
    files: [...new Set(inputs.map(({ path }) => path))],
    folders: [...new Set(folders)].filter((folder) => folder !== '/' && isPortable(folder) && !holdsOutput(folder)),
    key: inputs.find(({ name }) => name === ENCRYPTION_FLAG)?.path,
  };
}
