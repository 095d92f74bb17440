// Records what the manual of a released commit shows, which `npm test` then holds later code to.
// With no argument it records the same commit again.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildCommit, commitOf, SURFACE_FILE } from './release/build.js';
import { shownInManual } from './release/manual.js';
import { build, installDependencies, say } from './run/set-up.js';

const commit = commitOf(process.argv[2]);
installDependencies();
build();
const { surfaceOf } = await import('./release/surface.js');
const release = await buildCommit(commit);
const { version } = JSON.parse(readFileSync(join(release, 'package.json'), 'utf8'));
const surface = shownInManual(release, await surfaceOf(release));
writeFileSync(SURFACE_FILE, `${JSON.stringify({ commit, version, surface }, undefined, 2)}\n`);
say(`Recorded ${Object.values(surface).flat().length} lines in ${SURFACE_FILE}`);
