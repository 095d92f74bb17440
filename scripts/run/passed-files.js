// A long suite notes each file that passes, so that `--resume` can go on where a run of the same code stopped.
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fingerprintOf, root, sourceFolders } from './set-up.js';

/** Another version of the code or its tests, or another seed, has a list of its own. */
export function listFor(suite, env = process.env) {
  const code = fingerprintOf([...sourceFolders(), 'test', 'bench', 'scripts', 'deploy', 'examples']);
  const settings = JSON.stringify([
    env.METALFLOW_FAULT_SEED,
    env.METALFLOW_FAULT_SMOKE,
    env.METALFLOW_FAULT_POINTS,
    process.version,
  ]);
  return join(
    root,
    '.cache/passed',
    `${suite}-${createHash('sha256')
      .update(code + settings)
      .digest('hex')
      .slice(0, 16)}`,
  );
}

/** Each as `{ file, tests, seconds }`, from its latest run. */
export function passedIn(list) {
  const lines = existsSync(list) ? readFileSync(list, 'utf8').split('\n').filter(Boolean) : [];
  const latest = new Map(lines.map((line) => JSON.parse(line)).map((entry) => [entry.file, entry]));
  return [...latest.values()].filter(({ isWhole }) => isWhole);
}

/** A jest reporter. */
export default class PassedFiles {
  onTestResult(_test, { testFilePath, testExecError, numFailingTests, numPendingTests, numPassingTests, perfStats }) {
    const list = process.env.METALFLOW_PASSED_LIST;
    if (!list) return;
    const entry = {
      file: relative(root, testFilePath),
      isWhole: !testExecError && numFailingTests + numPendingTests === 0,
      tests: numPassingTests,
      seconds: Math.round((perfStats.end - perfStats.start) / 1000),
    };
    mkdirSync(dirname(list), { recursive: true });
    appendFileSync(list, `${JSON.stringify(entry)}\n`);
  }
}
