import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';

/** Where downloaded programs and images are kept, outside any checkout. */
export function cacheFolder(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.METALFLOW_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'metalflow'));
}

/**
 * Makes `path` exist with the content that `fill` creates at the path it is given.
 * Every process fills a folder of its own and the first to finish links it into place. So there is no lock to go
 * stale, half an install is never used, and the folder never moves, which a conda prefix would not survive.
 */
export async function installOnce(path: string, fill: (folder: string) => Promise<void>): Promise<void> {
  if (existsSync(path)) return;
  await mkdir(dirname(path), { recursive: true });
  const folder = `${path}.${randomUUID().slice(0, 8)}`;
  try {
    await fill(folder);
    await symlink(basename(folder), path);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if (!existsSync(path)) throw error;
  }
}
