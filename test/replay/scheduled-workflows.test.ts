import { useInstallation } from '../support/installation.js';

const m = useInstallation();

const run = (workflowType, ...args) =>
  m.temporal.workflow.execute(workflowType, { taskQueue: m.workflows.taskQueue, workflowId: workflowType, args });

test('a Schedule that has outlived its resources starts workflows that end quietly', async () => {
  expect(await run('recheckMachines')).toEqual({ checked: 0, woken: 0 });
  expect(await run('lookAtHealth', 60_000)).toBe(0);
  expect(await run('backUpCluster', { kind: 'Provisioning', namespace: 'default', name: 'gone' })).toBeUndefined();
});
