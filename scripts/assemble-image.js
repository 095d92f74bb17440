// Copies what the container image needs to a new folder: the package's own files and its installed dependencies.
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const [target] = process.argv.slice(2);
if (!target || existsSync(target)) throw new Error('Usage: node scripts/assemble-image.js NEW_FOLDER');

// Temporal ships its native code for every platform in one package, and most of the package's size is that.
const releases = 'node_modules/@temporalio/core-bridge/releases';
const thisPlatform = `${{ x64: 'x86_64', arm64: 'aarch64' }[process.arch]}-unknown-linux-gnu`;
const foreign = readdirSync(releases).filter((platform) => platform !== thisPlatform);
const filter = (path) => !foreign.some((platform) => path === join(releases, platform));

const { files } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const path of ['package.json', 'LICENSE', 'node_modules', ...files].filter((path) => existsSync(path))) {
  cpSync(path, join(target, path), { recursive: true, verbatimSymlinks: true, filter });
}
