// A long suite notes each file that passes, so that `--resume` can go on where a run of the same code stopped.
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fingerprintOf, root, sourceFolders } from './set-up.js';

const digestOf = (content) => createHash('sha256').update(content).digest('hex').slice(0, 16);
const digestOfFile = (file) => existsSync(join(root, file)) && digestOf(readFileSync(join(root, file)));

/** Another version of the code or of the tests' helpers, or another seed, has a list of its own. */
export function listFor(suite, env = process.env) {
  const folders = [...sourceFolders(), 'test', 'bench', 'scripts', 'deploy', 'examples'];
  // Nothing imports a test file, so an edit of one bears only on its own entry.
  const code = fingerprintOf(folders, (file) => !file.endsWith('.test.ts'));
  const settings = JSON.stringify([
    env.METALFLOW_FAULT_SEED,
    env.METALFLOW_FAULT_SMOKE,
    env.METALFLOW_FAULT_POINTS,
    process.version,
  ]);
  return join(root, '.cache/passed', `${suite}-${digestOf(code + settings)}`);
}

/** Each as `{ file, tests, seconds }`, from its latest run, unless the file has been edited since. */
export function passedIn(list) {
  const lines = existsSync(list) ? readFileSync(list, 'utf8').split('\n').filter(Boolean) : [];
  const latest = new Map(lines.map((line) => JSON.parse(line)).map((entry) => [entry.file, entry]));
  return [...latest.values()].filter(({ file, digest, isWhole }) => isWhole && digest === digestOfFile(file));
}

/** A jest reporter. */
export default class PassedFiles {
  #digests = new Map();

  onTestStart({ path }) {
    this.#digests.set(path, digestOfFile(relative(root, path)));
  }

  onTestResult(_test, { testFilePath, testExecError, numFailingTests, numPendingTests, numPassingTests, perfStats }) {
    const list = process.env.METALFLOW_PASSED_LIST;
    if (!list) return;
    const entry = {
      file: relative(root, testFilePath),
      digest: this.#digests.get(testFilePath),
      isWhole: !testExecError && numFailingTests + numPendingTests === 0,
      tests: numPassingTests,
      seconds: Math.round((perfStats.end - perfStats.start) / 1000),
    };
    mkdirSync(dirname(list), { recursive: true });
    appendFileSync(list, `${JSON.stringify(entry)}\n`);
  }
}
