import fc from 'fast-check';
import { addPod } from '../drain/workloads.js';
import { providerIdOf, useCloud } from '../machine/scenario.js';
import { ApiProxy } from '../support/api-proxy.js';
import { eventually } from '../support/eventually.js';

const HOUR = 3_600_000;
const patience = { timeoutMs: 600_000, intervalMs: 500 };
// Many Machines, each held at another step, share one kill.
const MACHINES_PER_KILL = 12;
const TIMINGS = 'poll=300ms,absence=100ms,drain=300ms,slowRetry=1s,grace=1h,recheck=365d';

const { m, ecsUrl, scenario } = useCloud({ worker: false });
const byNamespace = new Map();
let proxy, worker;

beforeAll(async () => {
  proxy = await ApiProxy.start(m.stack);
  const heldAfter = new WeakSet();
  proxy.before = (call) => {
    const { method, path } = call;
    const s = byNamespace.get(/\/(?:namespaces|nodes)\/(test-\d+)/.exec(path)?.[1]);
    const step = `${method} ${path.replace(/.*test-\d+(-|\/)/, '')}`;
    const side = method === 'GET' || path.endsWith('/events') ? undefined : s?.countStep(step);
    if (side === 'after') heldAfter.add(call);
    return side === 'before' ? 'hang' : undefined;
  };
  proxy.after = (call) => (heldAfter.has(call) ? 'hang' : undefined);
  worker = await m.startWorker(['--ecs-endpoint', ecsUrl()], {
    KUBECONFIG: proxy.kubeconfig,
    METALFLOW_MACHINE_TIMINGS: TIMINGS,
  });
});
afterAll(() => proxy?.stop());

/** A Machine whose every ECS call and Kubernetes write is a step, named as in `RunInstances #1`, that can be held. */
async function gatedScenario() {
  const s = Object.assign(await scenario({ stateMs: 1 }), { patience });
  s.arm = (point) => Object.assign(s, { point, steps: [], heldAt: undefined });
  s.countStep = (action) => {
    const step = `${action} #${s.steps.filter((earlier) => earlier.startsWith(`${action} #`)).length + 1}`;
    s.steps.push(step);
    if (step !== s.point?.step) return undefined;
    s.heldAt = `${s.point.side} ${step}`;
    return s.point.side;
  };
  s.account.takeFault = (action) => {
    const side = s.countStep(action);
    return side && { hang: true, afterEffect: side === 'after' };
  };
  byNamespace.set(s.namespace, s);
  return s.arm();
}

const isCreated = async (s) => (await s.get()).status?.providerStatus?.metalflow?.state?.phase === 'Ready';
const isDeleted = async (s) => !(await s.get());

async function joinCluster(s) {
  await s.addNode({ providerID: (await s.get()).spec.providerID });
  await addPod(m.api, s.nodeName, { namespace: s.namespace, name: 'app' });
  await s.reaches('Running');
}

async function expectOneInstance(s) {
  const { spec } = await s.reaches('Provisioned');
  expect([s.heldAt, s.account.everCreated.map(providerIdOf)]).toEqual([s.heldAt, [spec.providerID]]);
}

async function expectNothingLeft(s) {
  await s.isGone();
  expect([s.heldAt, s.account.everCreated.map(({ state }) => state), await s.node()]).toEqual([
    s.heldAt,
    ['Released'],
    undefined,
  ]);
}

/** Starts a phase, kills the worker once every Machine is held or through, and gives the steps that were held. */
async function crashDuring(batch, points, start, isThrough) {
  await Promise.all(batch.map((s, index) => start(s.arm(points[index]))));
  await Promise.all(
    batch.map((s) =>
      eventually(async () => expect(s.heldAt !== undefined || (await isThrough(s))).toBe(true), patience),
    ),
  );
  const held = batch.flatMap((s) => s.heldAt ?? []);
  if (held.length > 0) await worker.kill();
  for (const s of batch) s.point = undefined;
  if (held.length > 0) await worker.start();
  return held;
}

test(
  'killed before and after every step of create and delete, each Machine has one instance and leaks none',
  async () => {
    const control = await gatedScenario();
    const pointsOf = ({ steps }) => steps.flatMap((step) => ['before', 'after'].map((side) => ({ step, side })));
    await control.provision();
    const createPoints = pointsOf(control);
    await joinCluster(control);
    await control.arm().delete();
    await expectNothingLeft(control);
    const deletePoints = pointsOf(control);

    const held = { create: [], delete: [] };
    while (createPoints.length + deletePoints.length > 0) {
      const batch = await Promise.all(Array.from({ length: MACHINES_PER_KILL }, gatedScenario));
      held.create.push(
        ...(await crashDuring(batch, createPoints.splice(0, batch.length), (s) => s.create(), isCreated)),
      );
      await Promise.all(batch.map(expectOneInstance));
      await Promise.all(batch.map(joinCluster));
      held.delete.push(
        ...(await crashDuring(batch, deletePoints.splice(0, batch.length), (s) => s.delete(), isDeleted)),
      );
      await Promise.all(batch.map(expectNothingLeft));
    }

    console.log(`Killed at ${held.create.length} points of create and ${held.delete.length} of delete.`);
    const bothSides = (...steps) =>
      expect.arrayContaining(steps.flatMap((step) => [`before ${step} #1`, `after ${step} #1`]));
    expect(held.create).toEqual(
      bothSides('PATCH machines/cloud-0', 'RunInstances', 'PUT machines/cloud-0', 'PUT machines/cloud-0/status'),
    );
    expect(held.delete).toEqual(
      bothSides(
        'PATCH node',
        'POST pods/app/eviction',
        'StopInstances',
        'DeleteInstances',
        'DELETE node',
        'PATCH machines/cloud-0',
      ),
    );
  },
  HOUR,
);

test(
  'with lost replies, throttling, lag and kills at random, each Machine has one instance and leaks none',
  async () => {
    const faults = [
      { drop: true },
      { drop: true, afterEffect: true },
      { code: 'InternalError', status: 500, afterEffect: true },
      { code: 'Throttling', status: 429 },
      { body: '<html>', status: 502 },
    ];
    const actions = [
      'RunInstances',
      'RunInstances',
      'DescribeInstances',
      'DescribeImages',
      'StopInstances',
      'DeleteInstances',
    ];
    const weather = fc.record({
      lagMs: fc.integer({ min: 0, max: 6000 }),
      stateMs: fc.integer({ min: 1, max: 1500 }),
      troubles: fc.array(fc.tuple(fc.constantFrom(...actions), fc.constantFrom(...faults)), {
        minLength: 4,
        maxLength: 12,
      }),
    });
    const batch = await Promise.all(
      fc.sample(weather, { seed: 6, numRuns: 20 }).map(async ({ troubles, ...settings }) => {
        const s = Object.assign(await scenario(settings), { patience });
        for (const [action, how] of troubles) s.account.disturb(action, how);
        return s;
      }),
    );
    const killOnceSomeCall = async (action) => {
      await eventually(() =>
        expect(batch.filter((s) => s.account.callsTo(action).length > 0).length).toBeGreaterThan(5),
      );
      await worker.kill();
      await worker.start();
    };

    await Promise.all(batch.map((s) => s.create()));
    await killOnceSomeCall('RunInstances');
    for (const s of batch) await expectOneInstance(s);
    await Promise.all(batch.map((s) => s.delete()));
    await killOnceSomeCall('StopInstances');
    for (const s of batch) await expectNothingLeft(s);
  },
  HOUR,
);
