// Compiles the source to dist/ and bundles the workflows, so that no worker has to at start-up.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');

function compile() {
  // Types are checked by `npm run typecheck`; leaving that out here halves the wait before a test.
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--noCheck'], { cwd: root, stdio: ['ignore', 2, 2] });
  chmodSync(join(dist, 'client/cli/main.js'), 0o755);
}

// The command line loads every file in its folder, so one whose source is gone would live on.
function removeOrphans() {
  for (const file of readdirSync(dist, { recursive: true })) {
    const [, module] = /^(.*[\\/].*?)\.(js|d\.ts)$/.exec(file) ?? [];
    if (module && !existsSync(join(root, `${module}.ts`))) rmSync(join(dist, file));
  }
}

// The adapters read their shell scripts from beside themselves.
function copyScripts() {
  const filter = (path) => path.endsWith('.sh') || statSync(path).isDirectory();
  cpSync(join(root, 'adapters'), join(dist, 'adapters'), { recursive: true, filter });
}

function digestOfBundleInputs() {
  const hash = createHash('sha256').update(readFileSync(join(root, 'package.json')));
  for (const folder of ['workflows', 'domain']) {
    const files = readdirSync(join(dist, folder), { recursive: true }).filter((file) => file.endsWith('.js'));
    for (const file of files.sort()) hash.update(file).update(readFileSync(join(dist, folder, file)));
  }
  return hash.digest('hex');
}

async function bundleWorkflows() {
  const bundle = join(dist, 'workflow-bundle.js');
  const stamp = `${bundle}.inputs`;
  const digest = digestOfBundleInputs();
  if (existsSync(bundle) && existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;

  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const workflowsPath = join(dist, 'workflows/index.js');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  writeFileSync(bundle, code);
  writeFileSync(stamp, digest);
}

compile();
removeOrphans();
copyScripts();
await bundleWorkflows();
