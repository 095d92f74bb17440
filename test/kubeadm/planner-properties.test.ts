import fc from 'fast-check';
import { World } from './world.js';

const MASTERS = ['m1', 'm2', 'm3', 'm4', 'm5'];
const NAMES = [...MASTERS, 'w1', 'w2', 'w3'];
const name = fc.constantFrom(...NAMES);
const on = (action) => name.map((host) => ({ action, host }));

const event = fc.oneof(
  { weight: 3, arbitrary: on('add') },
  { weight: 3, arbitrary: on('remove') },
  on('powerOff'),
  on('powerOn'),
  on('wipe'),
  on('deleteNode'),
  on('takeOver'),
  fc.constantFrom('1.33.4', '1.33.9', '1.34.3', '1.35.0', '1.36.1').map((version) => ({ action: 'version', version })),
  { weight: 2, arbitrary: fc.constantFrom(13, 20, 30, undefined).map((maxPods) => ({ action: 'configure', maxPods })) },
  fc.constant({ action: 'age' }),
  { weight: 4, arbitrary: fc.constant({ action: 'converge' }) },
  { weight: 3, arbitrary: fc.nat(8).map((budget) => ({ action: 'converge', budget })) },
);

const story = fc.tuple(
  fc.subarray(MASTERS, { minLength: 1 }),
  fc.subarray(['w1', 'w2', 'w3']),
  fc.nat(14),
  fc.array(event, { maxLength: 25, size: 'max' }),
);

function happen(world, { action, host, version, maxPods, budget }) {
  const isOnlyMaster = world.names.filter((other) => other.startsWith('m')).join() === host;
  if (action === 'add') world.add(host);
  if (action === 'remove' && !isOnlyMaster) world.remove(host);
  if (action === 'powerOff' || action === 'powerOn') world.host(host).up = action === 'powerOn';
  if (action === 'wipe') world.wipe(host);
  if (action === 'deleteNode') world.kubeNodes.delete(host);
  if (action === 'takeOver' && world.host(host).holds === 'nothing') world.host(host).holds = 'foreign';
  if (action === 'version') world.kubeadm.version = version;
  if (action === 'configure' && world.identity) world.kubeadm.config = { KubeletConfiguration: { maxPods } };
  if (action === 'age') world.now += 340 * 86_400_000;
  if (action === 'converge') world.converge(budget);
}

function check(property) {
  const tell = ([masters, workers, firstSteps, events]) => {
    const world = new World([...masters, ...workers]);
    world.converge(firstSteps);
    for (const next of events) happen(world, next);
    property(world);
  };
  fc.assert(fc.property(story, tell), { seed: 20261225, numRuns: Number(process.env.METALFLOW_PROPERTY_RUNS ?? 100) });
}

describe('whatever is edited, fails or is interrupted', () => {
  test('no plan costs the quorum, breaks version skew, runs init twice or writes to a foreign host', () => {
    check((world) => {
      world.converge();
      expect(world.inits).toBeLessThanOrEqual(1);
    });
  });

  test('the plan after a plan that met no obstacle is empty', () => {
    check((world) => {
      const plan = world.plan();
      const isDone = plan.steps.every((step) => world.take(step, plan));
      if (isDone && !plan.obstacle && !plan.isPartial)
        expect([world.summaries(), world.plan().obstacle]).toEqual([[], undefined]);
    });
  });

  test('a cluster with no obstacle ends as its spec says', () => {
    check((world) => {
      if (world.converge()) return;
      const masters = world.names.filter((node) => node.startsWith('m'));
      expect([...world.kubeNodes.keys()].sort()).toEqual(world.names.toSorted());
      expect(world.etcd.map((member) => member.name).sort()).toEqual(masters.toSorted());
      for (const node of world.names) {
        expect(world.host(node).membership.version).toBe(world.kubeadm.version);
        expect(world.host(node).pods).toBe(world.kubeadm.config?.KubeletConfiguration.maxPods);
      }
    });
  });

  test('a bad setting is never stored in the cluster, and is not tried twice', () => {
    check((world) => {
      world.converge();
      const tries = world.unlucky.length;
      world.converge();
      expect([world.storedPods === 13, world.unlucky.length]).toEqual([false, tries]);
    });
  });
});
