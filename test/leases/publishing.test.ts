import { appendFileSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { LeasePublisher, publishLeases } from '../../activities/leases/publish.js';
import { LEASES_LABEL, leasesIn } from '../../domain/leases/published.js';
import { MISSING_GRACE_MS } from '../../domain/leases/tracker.js';
import { CONFIG_MAPS, NAMESPACES } from '../../domain/resource/builtin.js';
import { useSharedServers } from '../support/shared-servers.js';
import { A, B, C, dnsmasq, isc, LATER, macOf, NOW } from './samples.js';

const a = { mac: A, address: '192.0.2.1' };
const b = { mac: B, address: '192.0.2.2' };
const BOTH = { [A]: [a.address], [B]: [b.address] };
const ONLY_A = { [A]: [a.address] };

const servers = useSharedServers('leases');
let api, folder, file, namespace, clock, log;
let tests = 0;

beforeAll(() => {
  ({ api } = servers);
  folder = mkdtempSync(join(tmpdir(), 'leases-'));
});

afterAll(() => {
  if (folder) rmSync(folder, { recursive: true });
});

beforeEach(async () => {
  namespace = `leases-${++tests}`;
  await api.create(NAMESPACES, { metadata: { name: namespace } });
  [file, clock, log] = [join(folder, namespace), NOW * 1000, []];
  writeFileSync(file, dnsmasq(a) + dnsmasq(b));
});

function optionsFor(files = [file], signal = new AbortController().signal) {
  const logger = pino({}, { write: (line) => log.push(JSON.parse(line).msg) });
  return { api, namespace, files, logger, signal, now: () => clock };
}

async function newLeader(files) {
  const publisher = new LeasePublisher(optionsFor(files));
  await publisher.publish();
  return publisher;
}

const configMaps = () => api.list(CONFIG_MAPS, { namespace, labelSelector: `${LEASES_LABEL}=true` });
const versions = async () => (await configMaps()).map(({ metadata }) => metadata.resourceVersion);
const published = async () =>
  Object.fromEntries((await configMaps()).flatMap(leasesIn).map(({ mac, addresses }) => [mac, addresses]));

async function after(publisher, milliseconds = 0) {
  clock += milliseconds;
  await publisher.publish();
  return published();
}

test('follows a file that grows and is replaced, until the signal aborts', async () => {
  const leadership = new AbortController();
  const until = async (mac, address) => {
    while ((await published())[mac]?.[0] !== address) await sleep(20);
  };
  writeFileSync(file, isc(a));
  const running = publishLeases({ ...optionsFor([file], leadership.signal), intervalMs: 10 });
  try {
    await until(A, a.address);
    appendFileSync(file, isc({ mac: A, address: '192.0.2.9', ends: LATER + 1 }));
    await until(A, '192.0.2.9');
    writeFileSync(`${file}.new`, isc({ ...a, state: 'free' }) + isc({ mac: B, address: '192.0.2.9' }));
    renameSync(`${file}.new`, file);
    await until(B, '192.0.2.9');
    await until(A, undefined);
  } finally {
    leadership.abort();
    await running;
  }
  expect(await published()).toEqual({ [B]: ['192.0.2.9'] });
  expect(log).toEqual([]);
});

test('sends no request for a renewal, and a new leader writes nothing', async () => {
  const publisher = await newLeader();
  const before = await versions();
  const requests = [];
  const { json } = api.transport;
  api.transport.json = (request) => (requests.push(request.method), json.call(api.transport, request));
  try {
    writeFileSync(file, dnsmasq({ ...b, ends: LATER + 9 }) + dnsmasq({ ...a, ends: LATER + 5 }));
    await publisher.publish();
    expect(requests).toEqual([]);
    await newLeader();
    expect(requests).toEqual(['GET']);
  } finally {
    api.transport.json = json;
  }
  expect(await versions()).toEqual(before);
});

test('withdraws a lease when it ends, though the file stays as it is', async () => {
  writeFileSync(file, dnsmasq(a) + dnsmasq({ ...b, ends: NOW + 5 }));
  const publisher = await newLeader();
  expect(await after(publisher, 4999)).toEqual(BOTH);
  expect(await after(publisher, 1)).toEqual(ONLY_A);
});

test.each([
  ['empty', ''],
  ['cut after a row', dnsmasq(a)],
  ['cut within a row', dnsmasq(a) + dnsmasq({ ...b, address: '192.0.2.200' }).slice(0, 38)],
])('writes nothing while the file is briefly %s', async (_name, text) => {
  const publisher = await newLeader();
  const before = await versions();
  for (const content of [text, dnsmasq(a) + dnsmasq(b), text]) {
    writeFileSync(file, content);
    await after(publisher);
    expect(await after(publisher, MISSING_GRACE_MS - 1)).toEqual(BOTH);
  }
  await newLeader();
  expect(await versions()).toEqual(before);
});

test('withdraws a lease that stays out of the file, and at once one whose address went to another host', async () => {
  const publisher = await newLeader();
  writeFileSync(file, dnsmasq({ mac: C, address: b.address }));
  expect(await after(publisher)).toEqual({ ...ONLY_A, [C]: [b.address] });
  expect(await after(publisher, MISSING_GRACE_MS)).toEqual({ [C]: [b.address] });
});

test.each([
  ['is missing', () => rmSync(file), 'it does not exist'],
  ['holds something else', () => writeFileSync(file, 'one\ntwo\n'), 'it is not a lease file'],
])('keeps the leases of a file that %s, also under a new leader, while others go on', async (_name, spoil, cause) => {
  const other = `${file}-other`;
  writeFileSync(other, '');
  const first = await newLeader([file, other]);
  spoil();
  await after(first);
  expect(await after(first, 100 * MISSING_GRACE_MS)).toEqual(BOTH);
  expect(log).toEqual([expect.stringContaining(`${file}: ${cause}`)]);

  writeFileSync(other, isc({ mac: C, address: '192.0.2.3' }));
  const second = await newLeader([other, file]);
  expect(await after(second, 100 * MISSING_GRACE_MS)).toEqual({ ...BOTH, [C]: ['192.0.2.3'] });
  writeFileSync(file, dnsmasq(a) + dnsmasq(b));
  await after(second);
  expect(log.at(-1)).toBe(`Reading ${file} works again.`);
});

test('removes the leases of a file whose flag is dropped, and leaves other ConfigMaps alone', async () => {
  const other = `${file}-other`;
  writeFileSync(file, dnsmasq(a));
  writeFileSync(other, isc(b));
  await api.create(CONFIG_MAPS, { metadata: { namespace, name: 'theirs', labels: { [LEASES_LABEL]: 'true' } } });
  await newLeader([file, other]);
  expect(await published()).toEqual(BOTH);
  await newLeader([file]);
  expect(await published()).toEqual(ONLY_A);
  await newLeader([]);
  expect((await configMaps()).map(({ metadata }) => metadata.name)).toEqual(['theirs']);
});

test('repairs what someone deleted or edited', async () => {
  const publisher = await newLeader();
  const [one, two] = await configMaps();
  await api.delete(CONFIG_MAPS, one.metadata);
  await api.replace(CONFIG_MAPS, { ...two, data: { note: 'edited' } });
  expect(await after(publisher, 60_000)).toEqual(BOTH);
});

test('never overwrites a ConfigMap of the same name that is not its own', async () => {
  await newLeader();
  const { name } = (await configMaps()).find((map) => leasesIn(map)[0].mac === B).metadata;
  await newLeader([]);
  await api.create(CONFIG_MAPS, { metadata: { namespace, name }, data: { their: 'data' } });
  await newLeader();
  expect((await api.get(CONFIG_MAPS, { namespace, name })).data).toEqual({ their: 'data' });
  expect(await published()).toEqual(ONLY_A);
  expect(log).toEqual([expect.stringContaining(`${name} exists but is not ours`)]);
});

test('publishes a change that the API server refused at first', async () => {
  namespace = 'leases-made-later';
  const publisher = await newLeader();
  expect(log).toEqual([expect.stringContaining('Cannot publish leases in leases-made-later')]);
  await api.create(NAMESPACES, { metadata: { name: namespace } });
  expect(await after(publisher)).toEqual(BOTH);
});

test('spreads more leases than one ConfigMap holds, and one change is one write', async () => {
  const rows = Array.from({ length: 20_000 }, (_, n) =>
    dnsmasq({ mac: macOf(n), address: `10.0.${n >> 8}.${n % 256}` }),
  );
  writeFileSync(file, rows.join(''));
  const publisher = await newLeader();
  const before = await versions();
  appendFileSync(file, dnsmasq({ ...a, ends: LATER + 1 }));
  const hosts = await after(publisher);
  expect(Object.keys(hosts)).toHaveLength(20_000);
  expect(hosts[A]).toEqual([a.address, '10.0.0.10']);
  expect((await versions()).filter((version) => !before.includes(version))).toHaveLength(1);
});
