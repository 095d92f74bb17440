import { setTimeout as sleep } from 'node:timers/promises';
import { BARE_METAL_HOSTS } from '../../domain/hosts/bare-metal-host.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { ApiProxy } from '../support/api-proxy.js';
import { chartKubeconfig } from '../support/chart.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { newHost, newSite, readyCondition } from '../support/provisioning.js';

// With every Keyword attribute in use, the worker cannot register its own.
const temporalFlags = Array.from({ length: 10 }, (_, index) => `--search-attribute=Taken${index}=Keyword`);
const metalflow = useInstallation({ worker: false, temporalFlags });
let proxy;
let worker;

beforeAll(async () => {
  proxy = await ApiProxy.start(metalflow.stack, await chartKubeconfig(metalflow, [], {}));
  worker = await metalflow.startWorker(['--leader-lease', '3'], { KUBECONFIG: proxy.kubeconfig });
});
afterEach(() => Object.assign(proxy, { before: () => undefined, after: () => undefined }));
afterAll(() => proxy?.stop());

/** Answers the first write that matches with `code`, and gives the list that all writes go into. */
function refuseOnce(code, matches) {
  const writes = [];
  proxy.before = (call) => {
    if (call.method === 'GET') return undefined;
    writes.push(call);
    return matches(call) && writes.filter(matches).length === 1 ? code : undefined;
  };
  return writes;
}

test('a conflict on the first write of a claim is read again, also with no search attributes', async () => {
  const site = await newSite(metalflow, { hosts: 1 });
  const marksHost = ({ path }) => path.includes('/baremetalhosts/');
  const writes = refuseOnce(409, marksHost);
  await site.install({ masters: { cp: site.hosts[0] } });

  expect(writes.filter(marksHost)).toHaveLength(2);
  const { searchAttributes } = await metalflow.handle(PROVISIONINGS, site.ref).describe();
  expect(searchAttributes).not.toHaveProperty('MetalflowKind');
});

test('a consumer that arrives between the plan and the claim keeps its host, and we keep none', async () => {
  const site = await newSite(metalflow, { hosts: 2 });
  const [free, contested] = site.hosts.map(({ name }) => ({ namespace: site.namespace, name }));
  const consumerRef = { kind: 'Metal3Machine', name: 'quicker' };
  proxy.after = async ({ method, path }) => {
    if (method === 'POST' && path.endsWith('/hostrecords'))
      await metalflow.api.patch(BARE_METAL_HOSTS, contested, { spec: { consumerRef } });
  };
  await site.apply({ masters: { a: site.hosts[0], b: site.hosts[1] } });

  expect(readyCondition(await site.reaches('HostTaken')).message).toContain('Metal3Machine quicker');
  const consumers = await Promise.all(
    [free, contested].map(async (name) => (await metalflow.api.get(BARE_METAL_HOSTS, name)).spec.consumerRef),
  );
  expect(consumers).toEqual([undefined, consumerRef]);
  expect((await metalflow.api.list(HOST_RECORDS)).filter(({ spec }) => spec.owner?.name === site.name)).toEqual([]);
  expect(await site.job()).toBeUndefined();

  await site.remove();
  expect((await metalflow.api.get(BARE_METAL_HOSTS, contested)).spec.consumerRef).toEqual(consumerRef);
});

test.each([
  ['has no UID', () => undefined],
  ["is another Provisioning's", ({ metadata }) => metadata.uid],
])('a held host whose consumerRef %s is HostTaken, and is not written to until it is freed', async (_, uidOf) => {
  const [site, other] = [await newSite(metalflow, { hosts: 1 }), await newSite(metalflow)];
  const rival = await other.apply({ masters: { cp: newHost() } });
  await site.install({ masters: { cp: site.hosts[0] } });
  const host = { namespace: site.namespace, name: site.hosts[0].name };
  const consumerOf = async () => (await metalflow.api.get(BARE_METAL_HOSTS, host)).spec.consumerRef;

  await metalflow.api.patch(BARE_METAL_HOSTS, host, {
    spec: { consumerRef: { ...other.ref, uid: uidOf(rival) ?? null } },
  });
  const taken = await site.reaches('HostTaken');
  expect(readyCondition(taken).message).toContain(`belongs to Provisioning ${other.name}/${other.name}`);
  expect(taken.status.nodes).toMatchObject([{ state: 'Unavailable' }]);
  expect((await consumerOf()).uid).toBe(uidOf(rival));

  await metalflow.api.patch(BARE_METAL_HOSTS, host, { spec: { consumerRef: null } });
  expect((await site.reaches('Ready')).status.nodes).toMatchObject([{ state: 'Ready' }]);
  expect((await consumerOf()).uid).toBe(taken.metadata.uid);
});

test('a step that keeps contradicting the plan goes into the status, and is tried again after a pause', async () => {
  const site = await newSite(metalflow, { hosts: 1 });
  await site.install({ masters: { cp: site.hosts[0] } });
  const host = { namespace: site.namespace, name: site.hosts[0].name };
  proxy.before = ({ path }) => (path.endsWith(`/baremetalhosts/${host.name}`) ? 404 : undefined);
  await metalflow.api.patch(BARE_METAL_HOSTS, host, { spec: { consumerRef: null } });

  await site.reaches('NotConverging');
  await eventually(async () => {
    const { events } = await metalflow.handle(PROVISIONINGS, site.ref).fetchHistory();
    expect(events.some((event) => event.timerFiredEventAttributes)).toBe(true);
  });
  proxy.before = () => undefined;
  await site.reaches('Ready');
});

test('when publishing the addresses fails after a successful Job, only that write is repeated', async () => {
  const site = await newSite(metalflow, { hosts: 1 });
  const publishes = ({ path, body }) => path.endsWith('/configmaps') && body.includes(`"${site.name}-configmap"`);
  const writes = refuseOnce(500, publishes);
  await site.install({ masters: { cp: site.hosts[0] } });

  expect(writes.filter(publishes)).toHaveLength(2);
  expect(writes.filter(({ path }) => path.includes('/jobs'))).toHaveLength(1);
});

test('a claim that is repeated after the installer has started does not make its host count as untouched', async () => {
  const site = await newSite(metalflow, { hosts: 1 });
  // Temporal records local steps only at the end of a workflow task. So the plan is on record, and the later steps are not.
  const hasPlanOnRecord = async () => {
    const { events } = await metalflow.handle(PROVISIONINGS, site.ref).fetchHistory();
    return JSON.stringify(events).includes('core_local_activity');
  };
  let killed;
  proxy.after = async ({ method, path, body }) => {
    if (method === 'POST' && path.endsWith('/hostrecords')) while (!(await hasPlanOnRecord())) await sleep(200);
    if (path.endsWith('/status') && String(body).includes('"phase":"Running"')) await (killed ??= worker.kill());
  };
  await site.apply({ masters: { cp: site.hosts[0] } });
  await eventually(() => expect(killed).toBeDefined());
  await killed;
  await worker.start();

  await site.reaches('Installing');
  const { status } = await metalflow.api.get(PROVISIONINGS, site.ref);
  expect(status.nodes).toMatchObject([{ state: 'Installing', installed: {} }]);
});
