import { INSTALLER_PREVIEWS } from '../../client/plan/installer-previews.js';
import { observeRun } from '../../domain/kud/run.js';
import { stepOf } from '../../domain/provisioning/plan-types.js';
import { planIn } from './world.js';

const name = { namespace: 'default', name: 'kud-edge' };
const pending = { number: 2, phase: 'Pending', replaces: { ...name, uid: 'old' } };

test.each([
  ['Running', []],
  ['Succeeded', [{ type: 'Complete', status: 'True' }]],
])('a run whose Job was made just before a crash is %s, and no longer replaces another', (phase, conditions) => {
  const job = { metadata: { ...name, uid: 'new' }, status: { conditions } };
  expect(observeRun(pending, job, undefined)).toEqual({ number: 2, phase, job: { ...name, uid: 'new' } });
});

test.each([
  [{ PodSubnet: '10.9.0.0/16' }, [expect.stringContaining('--network')]],
  [{}, []],
])('the preview of a Job warns of PodSubnet alone: %j', async (spec, warnings) => {
  const plan = await planIn({}, { masters: { cp: { address: '192.0.2.1' } }, ...spec });
  const { steps } = stepOf(plan, 'runInstaller');
  expect(await INSTALLER_PREVIEWS.kud(undefined, undefined, plan.cluster, false, steps)).toMatchObject({ warnings });
});
