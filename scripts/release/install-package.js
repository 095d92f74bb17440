// Installs this checkout outside itself, as a user would. It needs the npm registry.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root, say } from '../run/set-up.js';

const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBE|npm_(?!config_))/.test(name));
/** With nothing of the npm script that runs us, and nothing that leads to the user's own servers. */
export const OUTSIDE_ENV = Object.fromEntries(inherited);

const run = (command, args, cwd) =>
  execFileSync(command, args, { cwd, env: OUTSIDE_ENV, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

/** A git URL gives the last commit, and a packed file gives the working tree. */
const SOURCES = {
  git: () => `git+${pathToFileURL(root)}#${run('git', ['rev-parse', 'HEAD'], root)}`,
  packed: (project) =>
    join(project, run('npm', ['pack', '--silent', '--pack-destination', project], root).split('\n').at(-1)),
};

/** Makes `project` anew, with Metalflow and `others` as its dependencies. */
export function installPackage(project, source, others = []) {
  say(`Installing the package (${source}) in ${project}`);
  rmSync(project, { recursive: true, force: true });
  mkdirSync(project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  const flags = ['--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error'];
  run('npm', ['install', ...flags, SOURCES[source](project), ...others], project);
}

/** Gives a folder with a project for each source. */
export async function installFromEachSource() {
  const { cacheFolder } = await import('../../dist/adapters/programs/cache.js');
  const folder = join(cacheFolder(), 'installed');
  for (const source of Object.keys(SOURCES)) installPackage(join(folder, source), source);
  return folder;
}
