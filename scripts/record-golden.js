// Records the hashes that a released commit stores and the files that it renders, which test/golden then holds later code to.
// With no argument it records the last release again.
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildCommit, commitOf } from './release/build.js';
import { build, installDependencies, root, say } from './run/set-up.js';

const FOLDER = join(root, 'test/golden');

/** A release that has no product.ts takes the first that was committed, which calls format 2. */
function adapterOf(release) {
  const [path, git] = [
    'test/golden/product.ts',
    (...args) => execFileSync('git', args, { cwd: root, encoding: 'utf8' }),
  ];
  if (existsSync(join(release, path))) return join(release, path);
  const first = git('log', '--diff-filter=A', '--format=%H', '--', path).trim();
  const copy = join(root, '.cache/golden-product.ts');
  writeFileSync(copy, git('show', `${first}:${path}`));
  return copy;
}

/** Loads today's cases on the release's code. */
async function loadValues(release) {
  function setup({ onResolve }) {
    onResolve({ filter: /^\.\/cases\.js$/ }, () => ({ path: join(FOLDER, 'cases.ts') }));
    onResolve({ filter: /^\.\/product\.js$/ }, () => ({ path: adapterOf(release) }));
    onResolve({ filter: /^\.\.\/\.\.\// }, ({ path }) => ({
      path: pathToFileURL(resolve(release, 'dist/test/golden', path)).href,
      external: true,
    }));
  }
  const outfile = join(root, '.cache/golden.mjs');
  const esbuild = await import('esbuild');
  const options = { bundle: true, platform: 'node', format: 'esm', plugins: [{ name: 'release', setup }] };
  await esbuild.build({ entryPoints: [join(FOLDER, 'values.ts')], outfile, ...options });
  return import(pathToFileURL(outfile).href);
}

/** What `values` has otherwise than `bare`, with null for what it lacks. */
function differenceFrom(bare, values) {
  const keys = Object.keys({ ...bare, ...values });
  const changed = keys.filter((key) => JSON.stringify(bare[key]) !== JSON.stringify(values[key]));
  return Object.fromEntries(changed.map((key) => [key, values[key] ?? null]));
}

/** One line for each entry, `depth` maps down. */
function print(value, depth, indent = '') {
  if (depth === 0 || Object.keys(value).length === 0) return JSON.stringify(value);
  const inner = `${indent}  `;
  const lines = Object.entries(value).map(([key, item]) => `${inner}"${key}": ${print(item, depth - 1, inner)}`);
  return `{\n${lines.join(',\n')}\n${indent}}`;
}

const commit = commitOf(process.argv[2]);
installDependencies();
build();
const { CASES, valuesOf } = await loadValues(await buildCommit(commit));

const bare = await valuesOf('bare');
const [hashes, files, texts] = [{}, {}, {}];
for (const name of Object.keys(CASES)) {
  const values = await valuesOf(name);
  hashes[name] = name === 'bare' ? bare.hashes : differenceFrom(bare.hashes, values.hashes);
  files[name] = name === 'bare' ? bare.files : differenceFrom(bare.files, values.files);
  Object.assign(texts, values.texts);
}
writeFileSync(join(FOLDER, 'hashes.json'), `${print(hashes, 2)}\n`);
writeFileSync(join(FOLDER, 'files.json'), `${print(files, 2)}\n`);
writeFileSync(join(FOLDER, 'texts.json'), `${print(texts, 1)}\n`);
say(`Recorded ${Object.keys(CASES).length} cases from ${commit.slice(0, 7)} in ${FOLDER}`);
