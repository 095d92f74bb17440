import { setTimeout as sleep } from 'node:timers/promises';
import { Installation } from '../installation.js';
import { median, range, seconds, sized, within } from '../timing.js';
import { addHosts } from './fleet.js';
import { recordWrites, writeDirectly } from './floor.js';

const WARM_UPS = sized(5, 1);
const SAMPLES = sized(11, 1);
const MANY_HOSTS = sized(2000, 60);

async function mediansOf(sample) {
  const samples = [];
  for (const index of range(WARM_UPS + SAMPLES)) samples.push(await sample(index));
  const medianOf = (key) => median(samples.slice(WARM_UPS).map((times) => times[key]));
  return { toJob: medianOf('toJob'), toAddresses: medianOf('toAddresses') };
}

async function timeOneCluster(cluster) {
  const toJob = await seconds(cluster.createAndAwaitJob);
  await cluster.reaches('Installing');
  await cluster.setPodPhase('Succeeded');
  await cluster.jobHasEnded();
  const toAddresses = await seconds(cluster.hasAddresses);
  await cluster.reaches('Ready');
  await cluster.remove();
  await sleep(200);
  return { toJob, toAddresses };
}

/** Each number of hosts gets servers and a worker of its own, so that neither is the warmer. */
const withHosts = (count, work) => Installation.use(async (m) => work(m, await addHosts(m, range(count / 5))));

export async function measure() {
  const few = await withHosts(50, (m, [cluster]) => mediansOf(() => timeOneCluster(cluster)));
  const [many, floor] = await withHosts(MANY_HOSTS, async (m, [cluster, ...others]) => {
    const ours = await mediansOf(() => timeOneCluster(cluster));
    const { model, toJob, toAddresses } = await recordWrites(m, cluster, () => cluster.setPodPhase('Succeeded'));
    await m.stopWorker();
    const direct = await mediansOf(async (index) => ({
      toJob: await seconds(() => writeDirectly(m, model, toJob, others[index])),
      toAddresses: await seconds(() => writeDirectly(m, model, toAddresses, others[index])),
    }));
    return [ours, direct];
  });
  return [
    {
      work: `Provisioning created → Job exists, ${MANY_HOSTS} hosts known`,
      ...within(many.toJob, floor.toJob, 2, 'its floor'),
    },
    { work: 'The same, beside 50 hosts known', ...within(many.toJob, few.toJob, 1.25, 'ours') },
    {
      work: 'Job ends → address ConfigMap',
      ...within(many.toAddresses, floor.toAddresses, undefined, 'its floor'),
    },
  ];
}
