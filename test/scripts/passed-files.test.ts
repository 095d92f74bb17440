import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import PassedFiles, { listFor, passedIn } from '../../scripts/run/passed-files.js';

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'passed-'));
  process.env.METALFLOW_PASSED_LIST = join(folder, 'list');
});
afterEach(() => {
  delete process.env.METALFLOW_PASSED_LIST;
  rmSync(folder, { recursive: true });
});

const edit = (name) => writeFileSync(join(folder, name), 'edited');
const passed = () => passedIn(join(folder, 'list')).map(({ file }) => basename(file));

function run(name, outcome = {}, meanwhile = () => {}) {
  const path = join(folder, name);
  writeFileSync(path, 'as it ran');
  const reporter = new PassedFiles();
  reporter.onTestStart({ path });
  meanwhile();
  const clean = { numFailingTests: 0, numPendingTests: 0, numPassingTests: 1, perfStats: { start: 0, end: 0 } };
  reporter.onTestResult({ path }, { testFilePath: path, ...clean, ...outcome });
}

test('a file counts only if all of its tests passed in its latest run', () => {
  run('whole');
  run('partial', { numPendingTests: 1 });
  run('unloadable', { testExecError: new Error('no such module') });
  run('mended', { numFailingTests: 1 });
  run('mended');
  run('broken');
  run('broken', { numFailingTests: 1 });
  expect(passed()).toEqual(['whole', 'mended']);
});

test('an edit of a test file undoes its own pass, and no other', () => {
  for (const name of ['kept', 'edited', 'deleted']) run(name);
  edit('edited');
  rmSync(join(folder, 'deleted'));
  run('edited while it ran', {}, () => edit('edited while it ran'));
  expect(passed()).toEqual(['kept']);
});

test('another seed has another list', () => {
  expect(listFor('faults', {})).toBe(listFor('faults', {}));
  expect(listFor('faults', { METALFLOW_FAULT_SEED: '2' })).not.toBe(listFor('faults', {}));
});
