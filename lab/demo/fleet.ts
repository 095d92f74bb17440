import { drawWaves } from '../../client/cli/waves.js';
import { ROLLOUTS, type Rollout } from '../../domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { SimulatedFleet } from '../simulated/fleet.js';
import type { ControlPlane } from './control-plane.js';
import { heading, note } from './narration.js';
import pWaitFor from 'p-wait-for';
import { stringify } from 'yaml';

const SITES = 200;
const NAME = 'stores';
const DRAW_EVERY_MS = 8000;

const WAVES = [
  { name: 'canary', selector: { ring: 'canary' }, soak: '3s' },
  { name: 'early', selector: { ring: 'early' }, soak: '3s', maxParallel: 20 },
  { name: 'rest', soak: '0s', approval: true, maxParallel: 50, maxFailures: '2%' },
];

/** A good change goes through 200 simulated sites in waves, and a bad one halts at the canary. */
export async function playFleet(plane: ControlPlane): Promise<void> {
  const { api } = plane;
  const fleet = await new SimulatedFleet(SITES).start();
  await plane.startWorker([process.execPath, ...fleet.worker]);

  const watchUntil = async (isOver: (rollout: Rollout) => boolean): Promise<void> => {
    let drawnAt = Date.now();
    const look = async (): Promise<boolean> => {
      const rollout = await api.get(ROLLOUTS, { name: NAME });
      if (!rollout?.status?.waves) return false;
      if (Date.now() - drawnAt > DRAW_EVERY_MS) {
        note(`${drawWaves(rollout.status.waves)}\n `);
        drawnAt = Date.now();
      }
      return isOver(rollout);
    };
    await pWaitFor(look, { interval: 500 });
    await plane.metalflow('status', `rollout/${NAME}`);
  };
  const waitingIn = ({ status }: Rollout): number => status?.waves?.at(-1)?.waiting ?? 0;
  const inLastWave = SITES - 20;

  heading(`${SITES} sites of one node each`);
  note('The hosts are simulated, and take a fraction of the time that real ones do. Temporal, the management cluster');
  note('and the worker are real.');
  await fleet.describe(api, NAME);
  await pWaitFor(
    async () => {
      const built = (await api.list(PROVISIONINGS)).filter((item) => conditionOf(item, 'UpToDate')?.status === 'True');
      note(`${built.length} of ${SITES} are installed.`);
      return built.length === SITES;
    },
    { interval: 5000 },
  );

  heading('A Rollout, written once and left standing');
  const { apiVersion, kind } = ROLLOUTS;
  const manifest = stringify({ apiVersion, kind, metadata: { name: NAME }, spec: { waves: WAVES } });
  await plane.save('rollout.yaml', manifest);
  note(manifest);
  await plane.metalflow('apply', '-f', 'rollout.yaml');

  heading('One commit gives every kubelet `maxPods: 150`');
  await fleet.commit(api, { maxPods: 150 });
  await watchUntil(
    (rollout) =>
      stateOf(rollout)?.reason === 'WaitingForApproval' &&
      !!rollout.status?.waves?.at(-1)?.approval &&
      waitingIn(rollout) === inLastWave &&
      rollout.status.waves[1]?.done === 18,
  );
  await plane.metalflow('approve', NAME, '--yes');
  await watchUntil((rollout) => stateOf(rollout)?.phase === 'Ready');

  heading('The next commit has a setting that no kubelet starts with');
  const journals = fleet.stores.map(({ host }) => host.site.journal);
  for (const journal of journals) journal.length = 0;
  await fleet.commit(api, { imageGCHighThresholdPercent: 70 });
  await watchUntil((rollout) => stateOf(rollout)?.reason === 'Halted' && waitingIn(rollout) === inLastWave);
  const touched = journals.filter((journal) => journal.length > 0).length;
  note(`\nHosts on which anything restarted: ${touched} of ${SITES}.`);
}
