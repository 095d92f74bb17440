import { fileURLToPath } from 'node:url';
import { drawWaves } from '../../client/cli/waves.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { ROLLOUTS, type Rollout } from '../../domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { SiteServer } from '../simulated/server.js';
import { SimulatedSite } from '../simulated/site.js';
import type { ControlPlane } from './control-plane.js';
import { heading, note } from './narration.js';
import pWaitFor from 'p-wait-for';
import { stringify } from 'yaml';

const WORKER = fileURLToPath(new URL('../simulated/worker.js', import.meta.url));
const SITES = 200;
const NAME = 'stores';
const SECONDS_PER_TICK = 20;
const DRAW_EVERY_MS = 8000;

const WAVES = [
  { name: 'canary', selector: { ring: 'canary' }, soak: '3s' },
  { name: 'early', selector: { ring: 'early' }, soak: '3s', maxParallel: 20 },
  { name: 'rest', soak: '0s', approval: true, maxParallel: 50, maxFailures: '2%' },
];

const ringOf = (index: number): string => (index < 2 ? 'canary' : index < 20 ? 'early' : 'rest');
const nameOf = (index: number): { namespace: string; name: string } => ({
  namespace: 'default',
  name: `store-${String(index + 1).padStart(3, '0')}`,
});
const forEachSite = (work: (index: number) => Promise<unknown>): Promise<unknown> =>
  mapConcurrently(8, Array(SITES).keys(), work);

/** A good change goes through 200 simulated sites in waves, and a bad one halts at the canary. */
export async function playFleet(plane: ControlPlane): Promise<void> {
  const { api } = plane;
  const sites = new Map<string, SimulatedSite>();
  const nowhere = new SimulatedSite();
  const server = await new SiteServer((address) => sites.get(address) ?? nowhere).start();
  await plane.startWorker([process.execPath, WORKER, server.url, '--no-vino', '--no-machines']);

  const commit = (KubeletConfiguration: object): Promise<unknown> =>
    forEachSite((index) =>
      api.patch(PROVISIONINGS, nameOf(index), { spec: { kubeadm: { config: { KubeletConfiguration } } } }),
    );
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
  await api.create(SECRETS, {
    metadata: { namespace: 'default', name: 'ssh-key-secret' },
    stringData: { id_rsa: 'unused' },
  });
  await forEachSite((index) => {
    const site = new SimulatedSite(SECONDS_PER_TICK);
    const { address } = site.addMachine(nowhere.spareAddress());
    sites.set(address, site);
    const masters = [{ 'cp-1': { address } }];
    const spec = { masters, rollout: NAME, kubeadm: { version: '1.34.3', network: 'none' } };
    return api.create(PROVISIONINGS, { metadata: { ...nameOf(index), labels: { ring: ringOf(index) } }, spec });
  });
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
  await commit({ maxPods: 150 });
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
  for (const { journal } of sites.values()) journal.length = 0;
  await commit({ imageGCHighThresholdPercent: 70 });
  await watchUntil((rollout) => stateOf(rollout)?.reason === 'Halted' && waitingIn(rollout) === inLastWave);
  const touched = [...sites.values()].filter(({ journal }) => journal.length > 0).length;
  note(`\nHosts on which anything restarted: ${touched} of ${SITES}.`);
}
