import { setTimeout as sleep } from 'node:timers/promises';
import { countRequests } from '../../dist/lab/request-counts.js';
import { Installation } from '../installation.js';
import { range, seconds, sized, within } from '../timing.js';
import { addHosts } from './fleet.js';
import { recordWrites, writeDirectly } from './floor.js';

const CLUSTERS = sized(50, 2);
const WATCHED_SECONDS = sized(20, 1);

async function countJobRequests(m, clusters) {
  for (const cluster of clusters) await cluster.reaches('Installing').then(() => cluster.setPodPhase('Running'));
  // Each workflow takes one look at its pod's start.
  await sleep(sized(10_000, 3000));
  const count = () => countRequests(m.api, /resource="jobs"/, /verb="(?!WATCH)/);
  const before = await count();
  await sleep(WATCHED_SECONDS * 1000);
  return (await count()) - before;
}

export function measure() {
  return Installation.use(async (m) => {
    const [first, ...others] = await addHosts(m, range(1 + 2 * CLUSTERS));
    const [clusters, copies] = [others.slice(0, CLUSTERS), others.slice(CLUSTERS)];
    const { model, toJob } = await recordWrites(m, first, () => first.setPodPhase('Succeeded'));

    const ours = await seconds(() => Promise.all(clusters.map((cluster) => cluster.createAndAwaitJob())));
    const requests = await countJobRequests(m, clusters);
    await m.stopWorker();
    const floor = await seconds(() => Promise.all(copies.map((copy) => writeDirectly(m, model, toJob, copy))));
    return [
      {
        work: `${CLUSTERS} clusters at once → ${CLUSTERS} Jobs`,
        ...within(ours, floor, 2.2, 'its floor'),
      },
      {
        work: 'Requests for Jobs while they run',
        ours: `${requests} in ${WATCHED_SECONDS} s`,
        aim: 'none',
        isReached: requests === 0,
      },
    ];
  });
}
