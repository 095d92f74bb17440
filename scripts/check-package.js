// Installs the package outside the checkout and uses it as a user would. It needs the npm registry, so it is not
// part of `npm test`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installPackage, OUTSIDE_ENV } from './release/install-package.js';
import { root, say } from './run/set-up.js';

const project = mkdtempSync(join(tmpdir(), 'metalflow-package-'));
const installed = join(project, 'node_modules/metalflow');
const env = { ...OUTSIDE_ENV, METALFLOW_STATE_DIR: join(project, 'state') };

const run = (command, args) =>
  execFileSync(command, args, {
    cwd: project,
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: 1_800_000,
  });
const metalflow = (...args) => run(join(project, 'node_modules/.bin/metalflow'), args);

// No inventory knows this MAC, so the workflow waits and nothing is ever dialled.
const PROVISIONING = `
apiVersion: bpa.akraino.org/v1alpha1
kind: Provisioning
metadata: { name: packaged }
spec:
  masters:
    - cp-1: { mac-address: '52:54:00:00:00:01' }
`;

const CONSUMER = `
import { createClient } from 'metalflow';
const client = createClient();
const [report] = await client.status('packaged');
// @ts-expect-error Without its types the report would be \`any\`, and this would pass.
void report?.noSuchField;
console.log(report?.name);
await client.close();
`;

function install() {
  const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const compiler = ['typescript', '@types/node'].map((name) => `${name}@${devDependencies[name]}`);
  installPackage(project, 'packed', compiler);
}

function checkContents() {
  const files = readdirSync(installed, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath ?? entry.path, entry.name).slice(installed.length + 1));
  const runs = /^(node_modules\/|package\.json$|README\.md$|LICENSE$|dist\/.*\.(js|d\.ts|sh)$)/;
  assert.deepEqual(
    files.filter((file) => !runs.test(file)),
    [],
    'The package holds files that do not run.',
  );
}

function checkLibrary() {
  writeFileSync(join(project, 'consumer.ts'), CONSUMER);
  // Libraries are checked too, so that a declaration of ours that needs a missing package shows.
  const flags = [
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2023',
    '--types',
    'node',
    '--skipLibCheck',
    'false',
  ];
  let errors = '';
  try {
    run('node_modules/.bin/tsc', [...flags, 'consumer.ts']);
  } catch (error) {
    errors = error.stdout;
  }
  assert.deepEqual(errors.match(/^(consumer\.ts|node_modules\/metalflow\/dist\/|error).*/gm) ?? [], []);
  assert.equal(run(process.execPath, ['consumer.js']), 'packaged\n');
}

function checkCommands() {
  const { variables } = JSON.parse(metalflow('up', '--output', 'json'));
  Object.assign(env, variables);
  writeFileSync(join(project, 'cluster.yaml'), PROVISIONING);
  metalflow('apply', '-f', 'cluster.yaml');
  const deadline = Date.now() + 120_000;
  while (!metalflow('status', 'packaged').includes('52:54:00:00:00:01')) {
    assert.ok(Date.now() < deadline, 'The worker never reported the host that it waits for.');
  }
}

try {
  install();
  checkContents();
  try {
    checkCommands();
    checkLibrary();
  } finally {
    metalflow('down');
  }
  say('The installed package runs up, a worker and apply, and its library imports with types');
} finally {
  rmSync(project, { recursive: true, force: true });
}
