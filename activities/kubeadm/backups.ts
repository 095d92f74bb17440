import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { messageOf, Problem, retryable } from '../../domain/resource/problem.js';
import type { Host } from '../../adapters/ssh/host.js';
import { withMember, type Clients } from './node-access.js';
import { takeBackup, type BackupOrder } from './steps/take-backup.js';

/** Only its owner may read the file, and it has its name only once it is whole. */
export async function saveArchive(host: Host, path: string, file: string): Promise<void> {
  const partial = join(dirname(file), `.${basename(file)}.${randomUUID()}`);
  const handle = await open(partial, 'wx', 0o600);
  try {
    await host.download(path, handle.createWriteStream(), { timeoutMs: 3_600_000 });
    await rename(partial, file);
  } finally {
    await handle.close().catch(() => undefined);
    await rm(partial, { force: true });
  }
}

/** Every master that can takes a backup of its own, and the first is copied off the site. Gives the archive's name. */
export async function backUpMasters(
  clients: Clients,
  cluster: ClusterIdentity,
  masters: ClusterNode[],
  order: BackupOrder,
  backupDir: string | undefined,
): Promise<string> {
  const failures: string[] = [];
  let name: string | undefined;
  for (const node of masters) {
    try {
      await withMember(clients, cluster, node, async (found) => {
        const path = await takeBackup(found, cluster.name, order);
        if (backupDir && !name)
          await keepCopy(found.host, path, join(backupDir, cluster.revision.namespace, cluster.name), order);
        name = basename(path);
      });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      failures.push(error.message);
    }
  }
  if (!name) throw retryable('BackupFailed', failures.join('\n') || 'The cluster has no master to take a backup on.');
  return name;
}

async function keepCopy(host: Host, path: string, folder: string, { series, keep }: BackupOrder): Promise<void> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await saveArchive(host, path, join(folder, basename(path)));
    const archives = (await readdir(folder)).filter((file) =>
      new RegExp(`^${series}-\\d+T\\d+Z\\.tar\\.gz$`).test(file),
    );
    for (const old of archives.sort().slice(0, -keep)) await rm(join(folder, old), { force: true });
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw retryable('BackupFailed', `Cannot keep a copy in --backup-dir: ${messageOf(error)}`);
  }
}
