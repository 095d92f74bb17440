import { ROLLOUTS } from '../../domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { earlier, useSimulatedSite } from '../support/simulated.js';

const { m, create } = useSimulatedSite({ flags: ['--resync', '2'] });

test("a Rollout keeps its soak and its approval, though Temporal's database is lost in the soak", async () => {
  const metadata = { name: 'stores' };
  const waves = [
    { name: 'canary', selector: { ring: 'canary' }, soak: '10s' },
    { name: 'rest', approval: true, soak: '0s' },
  ];
  await m.api.create(ROLLOUTS, { metadata, spec: { waves } });
  const start = () => create(['cp-1'], (spec) => earlier(Object.assign(spec, { rollout: 'stores' })));
  const clusters = [await start(), await start()];
  await m.api.patch(PROVISIONINGS, clusters[0].name, { metadata: { labels: { ring: 'canary' } } });
  const rolloutShows = (check) => eventually(async () => check(await m.api.get(ROLLOUTS, metadata)));
  const allRun = (versions) =>
    eventually(async () => {
      const found = await Promise.all(clusters.map((cluster) => cluster.read()));
      expect(found.map(({ status }) => status.kubeadm.version)).toEqual(versions);
      expect(found.map((each) => conditionOf(each, 'UpToDate').status)).toEqual(['True', 'True']);
    });
  await allRun(['1.33.4', '1.33.4']);

  for (const cluster of clusters.toReversed()) await cluster.edit((spec) => (spec.kubeadm.version = '1.34.3'));
  await rolloutShows(({ status }) => expect(status.waves[0].soaking).toBe(1));
  await m.stack.restartTemporal({ keepDatabase: false });
  await rolloutShows((rollout) => expect(stateOf(rollout)?.reason).toBe('WaitingForApproval'));
  expect(clusters.map((cluster) => cluster.whereDid('kubeadm upgrade'))).toEqual([['cp-1'], []]);

  expect(await m.cli(['approve', 'stores', '--yes'])).toMatchObject({ code: 0 });
  await allRun(['1.34.3', '1.34.3']);
}, 400_000);
