// What a fresh clone needs before anything can run. Only Node's own modules are available at this point.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));

export function say(message) {
  console.error(`» ${message}`);
}

function run(command, args) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2] });
  if (status !== 0) throw new Error(`\`${[command, ...args].join(' ')}\` failed. ${error?.message ?? ''}`);
}

function dependenciesAreCurrent() {
  if (!existsSync(join(root, 'node_modules/.package-lock.json'))) return false;
  const installed = readJson('node_modules/.package-lock.json').packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version : optional),
  );
}

export function installDependencies() {
  // A link leads to a folder that other checkouts share, and `npm ci` would empty it.
  if (lstatSync(join(root, 'node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) return;
  if (dependenciesAreCurrent()) return;
  say('Installing dependencies (npm ci)');
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
}

export function sourceFolders() {
  return readJson('tsconfig.json').include.filter((folder) => existsSync(join(root, folder)));
}

export function fingerprintOf(folders, counts = () => true) {
  const sources = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)),
  );
  const hash = createHash('sha256');
  for (const file of ['package-lock.json', 'tsconfig.json', 'scripts/build.js', ...sources.filter(counts).sort()]) {
    if (statSync(join(root, file)).isFile()) hash.update(`${file}\0`).update(readFileSync(join(root, file)));
  }
  return hash.digest('hex');
}

/** Holds the fingerprint of the sources from which dist/ was built. */
export const BUILD_STAMP = join(root, 'dist/sources.sha256');

export function build() {
  if (existsSync(BUILD_STAMP) && readFileSync(BUILD_STAMP, 'utf8') === fingerprintOf(sourceFolders())) return;
  say('Building');
  run(process.execPath, ['scripts/build.js']);
}
