// Compiles the source to dist/ and bundles the workflows, so that no worker has to at start-up.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { BUILD_STAMP, fingerprintOf, root, sourceFolders } from './run/set-up.js';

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

// With the licence of each package that goes in, since the result is published.
async function bundleLibrary(module, options = {}) {
  const { build } = await import('esbuild');
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [`${module}.ts`],
    ...options,
    ...{ bundle: true, platform: 'node', format: 'esm', write: false, metafile: true, logLevel: 'error' },
  });
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  );
  const licences = [...new Set(folders)].flatMap((folder) =>
    readdirSync(join(root, folder))
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `${folder.replace(/.*node_modules\//, '')}\n\n${readFileSync(join(root, folder, name), 'utf8')}`),
  );
  const notices = licences.join('\n\n').replace(/^/gm, '// ');
  writeFileSync(join(dist, `${module}.js`), `${outputFiles[0].text}${notices}\n`);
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

const fingerprint = fingerprintOf(sourceFolders());
compile();
removeOrphans();
copyScripts();
await bundleLibrary('domain/resource/zod');
await bundleLibrary('adapters/kubernetes/client-library', {
  banner: { js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);" },
  // The package loads `punycode`, of which Node.js 22 and later warn on every start.
  alias: { 'whatwg-url': 'node:url' },
});
await bundleWorkflows();
writeFileSync(BUILD_STAMP, fingerprint);
