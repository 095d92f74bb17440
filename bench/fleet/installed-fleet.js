import { setTimeout as sleep } from 'node:timers/promises';
import { ROLLOUTS } from '../../dist/domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { SECRETS } from '../../dist/domain/resource/builtin.js';
import { conditionOf, stateOf } from '../../dist/domain/resource/status.js';
import { waitUntil } from '../../dist/lab/hosts/wait.js';
import { countRequests, countWrites } from '../../dist/lab/request-counts.js';
import { SimulatedFleet } from '../../dist/lab/simulated/fleet.js';
import { root } from '../../scripts/run/set-up.js';
import { Installation } from '../installation.js';
import { seconds, showSeconds } from '../timing.js';
import { cpuSeconds } from '../worker-usage.js';
import { copySites, provisioningOf, putBehindNat } from './copies.js';

const NAME = 'stores';
const WAVES = [
  { name: 'canary', selector: { ring: 'canary' }, soak: '1s', maxParallel: 10 },
  { name: 'early', selector: { ring: 'early' }, soak: '1s', maxParallel: 20 },
  { name: 'rest', soak: '0s', maxParallel: 50 },
];

export async function allHave(m, stores, generation, isThere) {
  const has = (object) => object?.metadata.generation === generation && isThere(object);
  // In turn, since each wait costs every change a check, and has a deadline.
  for (const { name } of stores) await m.until(PROVISIONINGS, name, has);
}
export const isUpToDate = (object) =>
  stateOf(object)?.phase === 'Ready' && conditionOf(object, 'UpToDate')?.status === 'True';
const isOffline = (object) => stateOf(object)?.reason === 'HostUnreachable';

/** With the worker and the simulated sites of the build in `folder`. */
export async function onInstalledFleet(size, work, folder = root) {
  const { SimulatedFleet: ItsFleet } = await import(`${folder}/dist/lab/simulated/fleet.js`);
  const { Installation: ItsInstallation } = await import(`${folder}/bench/installation.js`);
  const fleet = await new ItsFleet(size).start();
  const installed = async (m) => {
    await m.api.create(ROLLOUTS, { metadata: { name: NAME }, spec: { waves: WAVES } });
    const time = await seconds(async () => {
      await fleet.describe(m.api, NAME);
      await allHave(m, fleet.stores, 1, isUpToDate);
      await untilWritesEnd(m);
    });
    console.error(`  ${size} sites are installed after ${showSeconds(time)}.`);
    return work(m, fleet);
  };
  return ItsInstallation.use(installed, { worker: fleet.worker }).finally(() => fleet.stop());
}

/** The same with copies of three sites. `beforeCopying` may bring those into another state. */
export async function onCopiedFleet(size, work, beforeCopying = () => {}) {
  const fleet = await new SimulatedFleet(size).start();
  fleet.stores.forEach(putBehindNat);
  const originals = WAVES.flatMap(({ name }) => fleet.stores.find(({ ring }) => ring === name) ?? []);
  const copied = async (m) => {
    await m.api.create(ROLLOUTS, { metadata: { name: NAME }, spec: { waves: WAVES } });
    const metadata = { namespace: 'default', name: 'ssh-key-secret' };
    await m.api.create(SECRETS, { metadata, stringData: { id_rsa: 'unused' } });
    for (const store of originals) await m.api.create(PROVISIONINGS, provisioningOf(store, NAME));
    await allHave(m, originals, 1, isUpToDate);
    await beforeCopying(m, originals);
    await untilWritesEnd(m);
    await m.stopWorker();
    const copying = await seconds(() => copySites(m.api, originals, fleet.stores));
    const starting = await seconds(() => m.startWorker());
    await untilWritesEnd(m);
    console.error(
      `  ${size} sites are copied in ${showSeconds(copying)}. The worker leads after ${showSeconds(starting)}.`,
    );
    return work(m, fleet);
  };
  return Installation.use(copied, { worker: fleet.worker }).finally(() => fleet.stop());
}

export function setFirstSoak(m, soak) {
  const [first, ...later] = WAVES;
  return m.api.patch(ROLLOUTS, { name: NAME }, { spec: { waves: [{ ...first, soak }, ...later] } });
}

async function writesOf(m) {
  return (await countWrites(m.api)) + (await countRequests(m.api, /"rollouts"/, /verb="PUT"/));
}

export async function untilWritesEnd(m) {
  let writes;
  await waitUntil('the writes to end', async () => (await sleep(3000), writes === (writes = await writesOf(m))), 900);
}

/** From the commit until every site that answers has the change, and every other one says that it is offline. */
export async function timeRollout(m, fleet) {
  const offline = fleet.stores.filter((_store, index) => index % 10 === 9);
  const online = fleet.stores.filter((_store, index) => index % 10 !== 9);
  for (const { host } of offline) host.isCutOff = true;
  const time = await seconds(async () => {
    await fleet.commit(m.api, { maxPods: 150 });
    await Promise.all([allHave(m, online, 2, isUpToDate), allHave(m, offline, 2, isOffline)]);
  });
  console.error(`  The change takes ${showSeconds(time)}.`);
  return time;
}

/** The worker's share of a core while only health checks run, and how many sites those have reached. */
export async function costAtRest(m, fleet, watchedSeconds) {
  await untilWritesEnd(m);
  const clocks = fleet.stores.map(({ host }) => host.site.now);
  const [writes, before] = [await writesOf(m), cpuSeconds(m.worker)];
  await sleep(watchedSeconds * 1000);
  return {
    percent: ((cpuSeconds(m.worker) - before) / watchedSeconds) * 100,
    writes: (await writesOf(m)) - writes,
    looks: fleet.stores.filter(({ host }, index) => !host.isCutOff && host.site.now > clocks[index]).length,
  };
}
