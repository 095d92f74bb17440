import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { KubeadmHost } from '../../adapters/kubeadm/kubeadm-host.js';
import { PATHS } from '../../domain/kubeadm/paths.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { messageOf, Problem, retryable } from '../../domain/resource/problem.js';
import { withMaster } from './cluster-access.js';
import { withMember, type HostAccess } from './node-access.js';
import type { StepScope } from './step-scope.js';
import { takeBackup, type BackedUpCluster, type BackupOrder } from './steps/take-backup.js';

const UPGRADE_BACKUPS_KEPT = 3;
export const KEEP_ALL = 1_000_000;

/** Only its owner may read the file, and it has its name only once it is whole. */
export async function saveArchive(host: KubeadmHost, path: string, file: string): Promise<void> {
  const partial = join(dirname(file), `.${basename(file)}.${randomUUID()}`);
  const handle = await open(partial, 'wx', 0o600);
  try {
    await host.os.files.download(path, handle.createWriteStream());
    await rename(partial, file);
  } finally {
    await handle.close().catch(() => undefined);
    await rm(partial, { force: true });
  }
}

/** Every master that can takes a backup of its own, and the first is copied off the site. Throws only if none can. */
export async function backUpMasters(
  cluster: HostAccess & BackedUpCluster,
  masters: ClusterNode[],
  order: BackupOrder,
  backupDir: string | undefined,
): Promise<{ name: string; failures: string[] }> {
  const failures: string[] = [];
  let name: string | undefined;
  for (const node of masters) {
    try {
      await withMember(cluster, node, async (found) => {
        const path = await takeBackup(found, cluster, order);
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
  return { name, failures };
}

/** The master notes the version, so that an upgrade which keeps failing takes no second snapshot. */
export async function snapshotBeforeUpgrade(
  scope: StepScope,
  { at, prunes }: { at: string; prunes: boolean },
  backupDir?: string,
): Promise<string> {
  const order = { series: 'upgrade', at, keep: prunes ? UPGRADE_BACKUPS_KEPT : KEEP_ALL } as const;
  const { name } = await backUpMasters(scope, scope.via ? [scope.via] : [], order, backupDir);
  await withMaster(scope, ({ os }) => os.files.write(PATHS.snapshotFor, scope.version));
  return name;
}

async function keepCopy(host: KubeadmHost, path: string, folder: string, { series, keep }: BackupOrder): Promise<void> {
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
