import { setTimeout as sleep } from 'node:timers/promises';
import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { conditionOf } from '../../dist/domain/resource/status.js';
import { waitUntil } from '../../dist/lab/hosts/wait.js';
import { seconds, showSeconds, sized } from '../timing.js';
import { memoryColumns } from '../worker-usage.js';
import { allHave, costAtRest, isUpToDate, onCopiedFleet, setFirstSoak } from './installed-fleet.js';

const SITES = sized(10_000, 200);
const WATCHED_SECONDS = sized(120, 1);
const [MOST_MEGABYTES, MOST_PERCENT, MOST_SECONDS] = [1500, 33, 2];

/** The first wave takes a change, and the others wait for its soak. */
async function holdChange(m, originals) {
  await setFirstSoak(m, '24h');
  const spec = { kubeadm: { config: { KubeletConfiguration: { maxPods: 150 } } } };
  for (const { name } of originals) await m.api.patch(PROVISIONINGS, name, { spec });
  const [first, ...later] = originals;
  await allHave(m, [first], 2, isUpToDate);
  await allHave(m, later, 2, (object) => conditionOf(object, 'UpToDate').reason === 'WaitingForWave');
}

/** The longest time from an edit until the status is that of the new spec. */
async function answersTo(m, stores, work) {
  const times = [];
  for (const { name } of stores) {
    await sleep(sized(3000, 0));
    const isAnswered = ({ metadata, spec, status }) =>
      spec.kubeadm.drainTimeout && status.observedGeneration === metadata.generation;
    const edit = async () => {
      await m.api.patch(PROVISIONINGS, name, { spec: { kubeadm: { drainTimeout: '20m' } } });
      await m.until(PROVISIONINGS, name, isAnswered);
    };
    times.push(await seconds(edit));
  }
  console.error(`  ${times.map(showSeconds).join(', ')}`);
  const longest = Math.max(...times);
  return { work, ours: showSeconds(longest), aim: `under ${MOST_SECONDS} s`, isReached: longest < MOST_SECONDS };
}

/** The health Schedule has gone on ticking while the sites were copied. */
async function untilTicksAreMadeUp({ temporal }) {
  const before = new Date().toISOString();
  const query = `WorkflowType = "lookAtHealth" AND ExecutionStatus = "Running" AND StartTime < "${before}"`;
  await waitUntil('the missed health checks', async () => (await temporal.workflow.count(query)).count === 0, 900);
}

async function measureOn(m, fleet) {
  const watch = await m.watch(PROVISIONINGS);
  await untilTicksAreMadeUp(m);
  const { percent, looks, writes } = await costAtRest(m, fleet, WATCHED_SECONDS);
  console.error(`  ${percent.toFixed(0)}% of a core, ${writes} writes, ${memoryColumns(m.worker).ours}`);
  const whileHeld = await answersTo(m, fleet.stores.slice(-5), 'The answer to an edit of one of them');

  await setFirstSoak(m, '1s');
  await sleep(sized(60_000, 5000));
  const whileMoving = await answersTo(
    m,
    fleet.stores.slice(-10, -5),
    'The same, while the change goes from site to site',
  );
  const moved = watch.list().filter(isUpToDate).length - SITES / 100;
  return [
    {
      work: `${SITES} simulated sites with a change held: the worker, over ${looks} health checks`,
      ours: `${percent.toFixed(1)}% of a core`,
      aim: `under ${MOST_PERCENT}%`,
      isReached: percent < MOST_PERCENT,
    },
    whileHeld,
    whileMoving,
    { work: 'Sites that have taken the change in that time', ours: String(moved) },
    { work: "The worker's peak memory", ...memoryColumns(m.worker, MOST_MEGABYTES) },
  ];
}

export const measure = () => onCopiedFleet(SITES, measureOn, holdChange);
