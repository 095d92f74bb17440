import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { RETRY_ANNOTATION } from '../../domain/resource/api-group.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { newSite } from '../support/provisioning.js';

// No regular resync comes to the rescue.
const FLAGS = ['--resync', '3600'];
const START_TIMER = 3;
const metalflow = useInstallation({ worker: FLAGS });

/** Stands in for the released worker: it takes a run's first task, and leaves the run waiting on a timer. */
async function beginReleasedRun({ ref }) {
  const { workflows, temporal } = metalflow;
  await workflows.startIfMissing({ kind: PROVISIONINGS.kind, ...ref });
  const { workflowService } = temporal;
  const namespace = 'default';
  const { taskToken, workflowExecution } = await eventually(async () => {
    const task = await temporal.withDeadline(Date.now() + 30_000, () =>
      workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: workflows.taskQueue } }),
    );
    expect(task.workflowExecution?.workflowId).toContain(ref.name);
    return task;
  });
  const timer = { timerId: '1', startToFireTimeout: { seconds: 3600 } };
  const commands = [{ commandType: START_TIMER, startTimerCommandAttributes: timer }];
  await workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
  return temporal.workflow.getHandle(workflowExecution.workflowId, workflowExecution.runId);
}

test('the runs of the release end under a new worker, and new runs finish their work', async () => {
  const { api } = metalflow;
  const sites = [];
  for (let made = 0; made < 4; made++) sites.push(await newSite(metalflow, { hosts: 1 }));
  const [installing, stalled, deleted, fresh] = sites;
  const specOf = (site) => ({ masters: { cp: site.hosts[0] } });

  await deleted.install(specOf(deleted));
  await stalled.apply(specOf(stalled));
  await stalled.endJob('Failed');
  await stalled.reaches('InstallerFailed');
  await stalled.rests();
  await installing.apply(specOf(installing));
  await installing.reaches('Installing');
  const job = await installing.job();

  await metalflow.worker.kill();
  await metalflow.handle(PROVISIONINGS, installing.ref).terminate();
  await fresh.apply(specOf(fresh));
  await api.patch(PROVISIONINGS, stalled.ref, { metadata: { annotations: { [RETRY_ANNOTATION]: 'once more' } } });
  await api.delete(PROVISIONINGS, deleted.ref);
  const released = [];
  for (const site of sites) released.push(await beginReleasedRun(site));
  await metalflow.startWorker(FLAGS);

  await metalflow.isGone(PROVISIONINGS, deleted.ref);
  for (const site of [stalled, fresh]) await site.reaches('Installing');
  await installing.endJob();
  await installing.reaches('Ready');
  expect((await installing.job()).metadata.uid).toBe(job.metadata.uid);
  const endings = await Promise.all(released.map(async (run) => (await run.describe()).status.name));
  expect(endings).toEqual(['FAILED', 'FAILED', 'FAILED', 'FAILED']);
}, 240_000);
