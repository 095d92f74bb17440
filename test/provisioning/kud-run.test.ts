import { observeRun } from '../../domain/kud/run.js';

const name = { namespace: 'default', name: 'kud-edge' };
const pending = { number: 2, phase: 'Pending', replaces: { ...name, uid: 'old' } };

test.each([
  ['Running', []],
  ['Succeeded', [{ type: 'Complete', status: 'True' }]],
])('a run whose Job was made just before a crash is %s, and no longer replaces another', (phase, conditions) => {
  const job = { metadata: { ...name, uid: 'new' }, status: { conditions } };
  expect(observeRun(pending, job, undefined)).toEqual({ number: 2, phase, job: { ...name, uid: 'new' } });
});
