// Releases, built from git history into the cache.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, say } from '../run/set-up.js';

export const SURFACE_FILE = join(root, 'test/surface/released.json');

/** The first release. Its masters have no accepted.json, and its statuses no values. */
export const FORMAT_1 = '359e3a147777ba8d58766fdcd3e3de73fb5e10bd';

export function releasedCommit() {
  return JSON.parse(readFileSync(SURFACE_FILE, 'utf8')).commit;
}

export function commitOf(revision = releasedCommit()) {
  return execFileSync('git', ['rev-parse', '--verify', `${revision}^{commit}`], { cwd: root, encoding: 'utf8' }).trim();
}

function archiveOf(commit) {
  try {
    return execFileSync('git', ['archive', commit], { cwd: root, maxBuffer: Infinity, stdio: 'pipe' });
  } catch (error) {
    throw new Error(
      `git cannot read the released commit ${commit}. In a shallow clone, run \`git fetch --unshallow\`.\n` +
        `${error.stderr ?? error.message}`,
    );
  }
}

/** Gives the folder of the built commit. The first call for a commit needs git and the npm registry. */
export async function buildCommit(commit) {
  const { cacheFolder, installOnce } = await import('../../dist/adapters/programs/cache.js');
  const path = join(cacheFolder(), 'releases', commit);
  await installOnce(path, async (cwd) => {
    say(`Building the released commit ${commit.slice(0, 7)}`);
    const run = (command, args) => execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
    mkdirSync(cwd);
    execFileSync('tar', ['-x'], { cwd, input: archiveOf(commit) });
    run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline']);
    run('npm', ['run', '--silent', 'build']);
  });
  return path;
}

/** Gives the folder of the last release. Beside it lies each earlier format's, under the name of its commit. */
export async function buildRelease() {
  await buildCommit(FORMAT_1);
  return buildCommit(releasedCommit());
}
