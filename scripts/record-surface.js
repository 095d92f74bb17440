// Records the public surface of a released commit, which `npm test` and `npm run test:release` then hold later code to.
// With no argument it records the same commit again.
import { writeFileSync } from 'node:fs';
import { buildRelease, commitOf, SURFACE_FILE } from './release/build.js';
import { build, installDependencies, say } from './run/set-up.js';

const commit = commitOf(process.argv[2]);
installDependencies();
build();
const { surfaceOf } = await import('./release/surface.js');
const surface = await surfaceOf(await buildRelease(commit));
writeFileSync(SURFACE_FILE, `${JSON.stringify({ commit, surface }, undefined, 2)}\n`);
say(`Recorded ${Object.values(surface).flat().length} lines in ${SURFACE_FILE}`);
