import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

// Public samples that are not ours to ship. A clone without them skips the tests that read them.
const folder = fileURLToPath(new URL('../../../shared/data', import.meta.url));

export const hasSharedData = existsSync(folder);
export const describeWithSharedData = hasSharedData ? describe : describe.skip;
export const testWithSharedData = hasSharedData ? test : test.skip;

export const sharedPath = (...path) => join(folder, ...path);
/** Call it inside a test: the body of a skipped `describe` still runs. */
export const readShared = (...path) => readFileSync(sharedPath(...path), 'utf8');
export const listShared = (...path) => (hasSharedData ? readdirSync(sharedPath(...path)).sort() : []);
