// The entry point of `npm test` and of `npm run` with another suite of tests, demo or bench.
// Each does all of its own set-up, so that it works on a fresh clone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { buildImage } from './release/build-image.js';
import { buildRelease } from './release/build.js';
import { installFromEachSource } from './release/install-package.js';
import { fetchStack, fetchTestTools, LeftOut } from './run/downloads.js';
import { listFor, passedIn } from './run/passed-files.js';
import { build, installDependencies, root, say } from './run/set-up.js';
import { LONG_SUITES, mayUseLab } from './run/test-needs.js';

// These prepare the lab and enter the sandbox themselves.
const PROGRAMS = { demo: 'dist/lab/demo/main.js', bench: 'bench/main.js' };
const TIMER_SLACK_NS = 5_000_000;
// Jest's heaps are large, so it pays to collect their young objects less often.
const NODE_FLAGS = ['--experimental-vm-modules', '--no-warnings', '--max-semi-space-size=64'];
const JEST = [process.execPath, ...NODE_FLAGS, 'node_modules/jest/bin/jest.js'];

async function runToEnd([command, ...args], env = {}) {
  const child = spawn(command, args, { cwd: root, stdio: 'inherit', env: { ...process.env, ...env } });
  // The terminal sends Ctrl-C to the child as well. Stay until it has cleaned up.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [status] = await once(child, 'exit');
  return status ?? 1;
}

async function test(task, args, leftOut) {
  const isAskedFor = (suite) => task === `test:${suite}` || args.some((arg) => arg.includes(`test/${suite}`));
  const longSuite = LONG_SUITES.find(isAskedFor);
  // Whoever names files gets the slow ones among them too.
  const namesFiles = args.some((arg) => arg.startsWith('test/'));
  const suite = longSuite ?? (task === 'test:slow' ? 'slow' : namesFiles ? 'named' : '');
  await fetchTestTools(leftOut);

  const { runInSandbox, whyNoSandbox } = await import('../dist/lab/sandbox/index.js');
  const obstacle = whyNoSandbox();
  if (obstacle) {
    leftOut.add('the tests on real SSH hosts', obstacle);
  } else if (mayUseLab(args)) {
    const { prepareLab } = await import('../dist/lab/hosts/prepare.js');
    await prepareLab({
      kubernetes: true,
      tools: true,
      upgrades: ['cluster', 'faults', 'release'].includes(suite),
      newerParts: suite === 'cluster',
      virtualMachines: suite === 'vm',
      onProgress: say,
    });
  }

  const env = { METALFLOW_TEST_SUITE: suite, METALFLOW_LEFT_OUT: leftOut.toString() };
  if (suite === 'release') {
    env.METALFLOW_RELEASE_DIR = await buildRelease();
    const patterns = args.filter((arg) => !arg.startsWith('-'));
    const runs = (name) =>
      patterns.length === 0 || patterns.some((pattern) => `test/release/${name}.test.ts`.includes(pattern));
    if (runs('installed')) env.METALFLOW_INSTALLED_DIR = await installFromEachSource();
    if (runs('image') && !obstacle)
      env.METALFLOW_IMAGE_ARCHIVE = process.env.METALFLOW_IMAGE_ARCHIVE ?? (await buildImage());
  }
  const isResumable = longSuite || suite === 'slow';
  if (isResumable) env.METALFLOW_PASSED_LIST = listFor(suite);
  const jest = [...JEST, ...args.filter((arg) => arg !== '--resume')];
  if (isResumable && args.includes('--resume')) jest.push(...skipPassed(env.METALFLOW_PASSED_LIST));
  if (obstacle) return runToEnd(jest, env);
  // The tests inherit it. Their many idle Go servers then wake up together, which takes a third off what each costs.
  writeFileSync('/proc/self/timerslack_ns', String(TIMER_SLACK_NS));
  return runInSandbox(jest, { env, cwd: root });
}

/** Needs no download and no lab. */
async function testQuickly(args) {
  const { runInSandbox, whyNoSandbox } = await import('../dist/lab/sandbox/index.js');
  const [jest, env] = [[...JEST, ...args], { METALFLOW_TEST_SUITE: 'quick' }];
  return whyNoSandbox() ? runToEnd(jest, env) : runInSandbox(jest, { env, cwd: root });
}

async function run(task, args) {
  if (task === 'test:quick') return testQuickly(args);
  const leftOut = new LeftOut();
  await fetchStack(leftOut);
  const program = PROGRAMS[task];
  return program ? runToEnd([process.execPath, program, ...args]) : test(task, args, leftOut);
}

/** Gives jest's flags. */
function skipPassed(list) {
  const passed = passedIn(list);
  for (const { file, tests, seconds } of passed)
    say(`Passed earlier on this code: ${file}, ${tests} tests in ${seconds} s`);
  return ['--passWithNoTests', ...passed.map(({ file }) => `--testPathIgnorePatterns=<rootDir>/${file}`)];
}

try {
  const [task, ...args] = process.argv.slice(2);
  installDependencies();
  build();
  process.exitCode = await run(task, args);
} catch (error) {
  say(error.message);
  process.exitCode = 1;
}
