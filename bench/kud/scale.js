import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '../../dist/adapters/concurrently.js';
import { countWrites } from '../../dist/lab/request-counts.js';
import { Installation } from '../installation.js';
import { range, seconds, sized, within } from '../timing.js';
import { memoryColumns } from '../worker-usage.js';
import { addHosts, NODES_PER_CLUSTER } from './fleet.js';

const CLUSTERS = sized(1000, 10);
const HOSTS_PER_CLUSTER = 10;
const WATCHED_MS = sized(30_000, 2_000);

/** Creates all clusters at once, and ends each installer as soon as it has started. */
async function timeFleet(m, size) {
  const clusters = await addHosts(m, range((size * HOSTS_PER_CLUSTER) / NODES_PER_CLUSTER));
  const created = clusters.slice(0, size);
  const time = await seconds(() =>
    Promise.all([
      mapConcurrently(16, created, (cluster) => cluster.create()),
      ...created.map(async (cluster) => {
        await cluster.reaches('Installing');
        await cluster.setPodPhase('Succeeded');
        await cluster.reaches('Ready');
      }),
    ]),
  );
  await mapConcurrently(16, created, (cluster) => cluster.rests());
  return time;
}

/** The workflows that ran and the writes that were made during `disturb` and for a while after it. */
async function activityAround(m, disturb) {
  const tally = async () => [(await m.temporal.workflow.count()).count, await countWrites(m.api)];
  const before = await tally();
  await disturb();
  await sleep(WATCHED_MS);
  const [workflows, writes] = (await tally()).map((count, index) => count - before[index]);
  return { ours: `${workflows} workflows, ${writes} writes`, aim: 'none', isReached: workflows + writes === 0 };
}

export async function measure() {
  const tenth = await Installation.use((m) => timeFleet(m, CLUSTERS / 10));
  return Installation.use(async (m) => {
    const whole = await timeFleet(m, CLUSTERS);
    // The Job controller is still tidying up after the last pods.
    await sleep(5_000);
    const atRest = await activityAround(m, () => undefined);
    const memory = memoryColumns(m.worker);
    const restarted = await activityAround(m, () => m.stopWorker().then(() => m.startWorker()));
    return [
      {
        work: `${CLUSTERS} KUD clusters, which claim ${CLUSTERS * NODES_PER_CLUSTER} of ${CLUSTERS * HOSTS_PER_CLUSTER} hosts`,
        ...within(whole, tenth, 12, 'a tenth'),
      },
      { work: "The worker's peak memory in that run", ...memory },
      { work: 'Once they have converged', ...atRest },
      { work: 'After a restart of the worker', ...restarted },
    ];
  });
}
