import { posix } from 'node:path';
import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { isPortable } from '../../../domain/kubeadm/backup/named-files.js';
import { manifestPath, STATIC_PODS } from '../../../domain/node/paths.js';
import { configured, listAt } from '../../../domain/resource/documents.js';
import { listNamedFiles } from '../backup/named-files.js';
import { documentIn } from './read-cluster.js';

/** The manifests of the user's own static pods, such as kube-vip, and the small files that those mount. */
export async function listOwnPods(host: KubeadmHost): Promise<string[]> {
  const { files } = host.os;
  const ours = STATIC_PODS.map(manifestPath);
  const manifests = (await files.list([posix.dirname(manifestPath(''))]))
    .map(({ path }) => path)
    .filter((path) => !ours.includes(path) && !posix.basename(path).startsWith('.'));
  const folders: string[] = [];
  for (const manifest of manifests) {
    const volumes = listAt(documentIn(await files.read(manifest)).spec, 'volumes');
    folders.push(
      ...volumes.map((volume) =>
        posix.resolve('/', (configured(volume, 'hostPath', 'path') as string | undefined) ?? '/'),
      ),
    );
  }
  // A pod that mounts all of /etc is not asking for the host's identity to move.
  const own = folders.filter((path) => path.split('/').length > 2 && isPortable(path));
  return [...manifests, ...(own.length ? await listNamedFiles(host, [{ files: [], folders: own }]) : [])];
}
