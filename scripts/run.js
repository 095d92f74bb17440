// The entry point of `npm test`, `npm run test:cluster`, `npm run test:faults` and `npm run demo`.
// Each does all of its own set-up, so that it works on a fresh clone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fetchPrograms, LeftOut } from './run/downloads.js';
import { build, installDependencies, root, say } from './run/set-up.js';

const LONG_SUITES = ['cluster', 'faults'];

function testRun(task, args) {
  const isAskedFor = (suite) => task === `test:${suite}` || args.some((arg) => arg.includes(`test/${suite}/`));
  const suite = LONG_SUITES.find(isAskedFor) ?? '';
  const jest = ['--experimental-vm-modules', '--no-warnings', 'node_modules/jest/bin/jest.js'];
  return { args: [...jest, ...args], env: { METALFLOW_TEST_SUITE: suite } };
}

async function runToEnd([command, ...args], env) {
  const child = spawn(command, args, { cwd: root, stdio: 'inherit', env: { ...process.env, ...env } });
  // The terminal sends Ctrl-C to the child as well. Stay until it has cleaned up.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [status] = await once(child, 'exit');
  return status ?? 1;
}

async function main(task, args) {
  installDependencies();
  build();
  const leftOut = new LeftOut();
  await fetchPrograms(task, leftOut);
  const run = task === 'demo' ? { args: ['dist/lab/demo/main.js', ...args] } : testRun(task, args);
  return runToEnd([process.execPath, ...run.args], { ...run.env, METALFLOW_LEFT_OUT: leftOut.toString() });
}

try {
  process.exitCode = await main(process.argv[2], process.argv.slice(3));
} catch (error) {
  say(error.message);
  process.exitCode = 1;
}
