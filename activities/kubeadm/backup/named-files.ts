import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { isPortable, type NamedFiles } from '../../../domain/kubeadm/backup/named-files.js';

// A mounted folder may also hold logs or data, which are no settings.
const LARGEST_MOUNTED_FILE = 1024 * 1024;
const MOST_MOUNTED_FILES = 200;

/** The files on a master that its control plane's settings name, and that kubeadm would not make again. */
export async function listNamedFiles({ os }: KubeadmHost, named: NamedFiles[]): Promise<string[]> {
  const [flagged, mounted] = await Promise.all([
    os.files.list(named.flatMap(({ files }) => files)),
    os.files.list(named.flatMap(({ folders }) => folders)),
  ]);
  const small = mounted.filter(({ path, size }) => isPortable(path) && size <= LARGEST_MOUNTED_FILE);
  return [...new Set([...flagged, ...small.slice(0, MOST_MOUNTED_FILES)].map(({ path }) => path))].filter(isPortable);
}
