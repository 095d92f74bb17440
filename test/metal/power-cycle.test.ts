import { powerCycleOnce } from '../../activities/metal/power-cycle.js';
import { SERVERS } from '../../domain/metal/server.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { LabBmc } from '../../lab/metal/bmc.js';
import { useSharedServers } from '../support/shared-servers.js';

const namespace = 'power-cycle';
const servers = useSharedServers(namespace);
const mac = '52:54:00:aa:00:01';
const bmcs = [];
afterAll(() => bmcs.forEach((bmc) => bmc.close()));

/** A server that is on and silent, though it was asked to reboot a minute ago. */
async function hungServer() {
  const machine = {
    isOn: true,
    powerOn: async () => void (machine.isOn = true),
    powerOff: async () => void (machine.isOn = false),
  };
  const bmc = await new LabBmc(machine, { serial: 'SN-1', macs: [mac], diskSerials: [] }).listen('127.0.0.1');
  const metadata = { namespace, name: `server-${bmcs.push(bmc)}` };
  const data = secretData({ username: bmc.username, password: bmc.password, 'ca.crt': bmc.ca });
  await servers.api.create(SECRETS, { metadata, data });
  const spec = { bmc: { address: bmc.address, credentialsName: metadata.name } };
  await servers.api.create(SERVERS, { metadata, spec });

  const [node, askedAt] = [{ host: { kind: SERVERS.kind, ...metadata }, record: 'none', mac }, Date.now() - 60_000];
  return { machine, bmc, cycle: () => powerCycleOnce(servers.api, node, askedAt, async () => true) };
}

test('a server is cycled once, and stays off if a person turns it off afterwards', async () => {
  const { machine, bmc, cycle } = await hungServer();
  const cycledAt = await cycle();
  await machine.powerOff();
  expect([await cycle(), bmc.service.resets, machine.isOn]).toEqual([cycledAt, ['ForceOff', 'On'], false]);
});

test('a cycle that ends half-way is finished, and not begun again', async () => {
  const { machine, bmc, cycle } = await hungServer();
  bmc.onRequest = (request) => (request.endsWith('/Reset') ? { status: 400, body: {} } : undefined);
  expect([await cycle(), machine.isOn]).toEqual([undefined, false]);

  bmc.onRequest = () => {};
  const cycledAt = await cycle();
  expect([cycledAt, bmc.service.resets, machine.isOn]).toEqual([expect.any(Number), ['ForceOff', 'On'], true]);
  await machine.powerOff();
  expect([await cycle(), machine.isOn]).toEqual([cycledAt, false]);
});
