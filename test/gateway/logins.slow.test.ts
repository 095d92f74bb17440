import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import ssh2 from 'ssh2';
import { publishLogin } from '../../adapters/ssh/gateways.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { parsePrivateKey, publicKeyOf } from '../../adapters/ssh/private-key.js';
import { ENROLLED_HOSTS, enrolledHostName, newEnrolledHost } from '../../domain/gateway/enrolled-host.js';
import { HOST_GATEWAYS } from '../../domain/gateway/host-gateway.js';
import { userNameOf } from '../../domain/gateway/protocol.js';
import { ENROLLMENT_TOKENS, newToken } from '../../domain/gateway/token.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { eventually } from '../support/eventually.js';
import { startGateway } from '../support/gateway.js';
import { useInstallation } from '../support/installation.js';

const m = useInstallation({ worker: false });
const namespace = 'default';
let gateway;

beforeAll(async () => {
  gateway = await startGateway(m, '127.0.0.1');
});
afterAll(() => gateway?.kill());

const newKey = (type = 'ed25519', options = {}) =>
  parsePrivateKey(generateKeyPairSync(type, options).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString());

async function storeToken(maxHosts) {
  const { token, resource } = newToken({ namespace, expiresAt: new Date(Date.now() + 3_600_000), maxHosts });
  await m.api.create(ENROLLMENT_TOKENS, resource);
  return token;
}

async function logIn(username, key) {
  const client = new ssh2.Client().on('error', () => undefined);
  const authHandler = [{ type: 'publickey', username, key }];
  await once(client.connect({ host: '127.0.0.1', port: gateway.port, username, authHandler }), 'ready');
  return client;
}

/** Gives the gateway's answer, or nothing if it hangs up. */
async function call(token, key, report) {
  const client = await eventually(() => logIn(`host+${namespace}+${token}`, key));
  const answer = await new Promise((resolve) => {
    client.once('close', () => resolve(undefined));
    client.exec('call-home', (_, channel) => channel.once('data', (data) => resolve(String(data))).end(report));
  });
  return { client, answer };
}

test('a burst of calls does not exceed the hosts that a token admits', async () => {
  const token = await storeToken(3);
  const keys = await Promise.all(Array.from({ length: 10 }, () => newKey()));
  const calls = await Promise.all(keys.map((key, n) => call(token, key, `mac 02:00:00:00:01:0${n}\n`)));
  expect(calls.filter(({ answer }) => answer === 'admitted\n')).toHaveLength(3);
  expect(await m.api.list(ENROLLED_HOSTS)).toHaveLength(3);
  calls.forEach(({ client }) => client.end());
});

test("a new call replaces the earlier connection, and a host's public key alone is no login", async () => {
  const [token, key, thief] = [await storeToken(1), await newKey(), await newKey()];
  const earlier = await call(token, key, 'mac 02:00:00:00:02:01\nhostname earlier\n');
  const replaced = once(earlier.client, 'close');
  const later = await call('', key, 'mac 02:00:00:00:02:01\nhostname later\n');
  await replaced;
  const name = { namespace, name: enrolledHostName(publicKeyOf(key)) };
  await eventually(async () =>
    expect((await m.api.get(ENROLLED_HOSTS, name)).status).toMatchObject({ connected: true, hostname: 'later' }),
  );

  thief.getPublicSSH = () => key.getPublicSSH();
  await expect(logIn(`host+${namespace}`, thief)).rejects.toThrow('authentication methods failed');
  await expect(logIn('host+other', key)).rejects.toThrow('authentication methods failed');
  later.client.end();
});

test('a report with no end is cut off', async () => {
  const { answer } = await call(await storeToken(1), await newKey(), `mac 02:00:00:00:03:01\n${'x'.repeat(2 ** 20)}`);
  expect(answer).toBeUndefined();
});

test.each([
  ['rsa', { modulusLength: 2048 }],
  ['ec', { namedCurve: 'P-256' }],
])("a visitor with an %s key is put out when its Secret's key is replaced", async (type, options) => {
  const [secret, old] = [{ namespace, name: 'ssh-key-secret' }, await newKey(type, options)];
  await publishLogin(m.api, secret, old);
  const putOut = once(await eventually(() => logIn(`visitor+${namespace}`, old)), 'close');
  await publishLogin(m.api, secret, await newKey());
  await putOut;
  await expect(logIn(`visitor+${namespace}`, old)).rejects.toThrow('authentication methods failed');
});

test('a host whose gateway has just died is not blamed for it', async () => {
  const [{ spec }] = await m.api.list(HOST_GATEWAYS);
  await m.api.create(HOST_GATEWAYS, { metadata: { name: 'dead' }, spec: { ...spec, peerAddress: '127.0.0.1:1' } });
  const enrolled = newEnrolledHost(namespace, { key: publicKeyOf(await newKey()), hardware: { macs: [] } });
  const status = { connected: true, since: new Date().toISOString(), gateway: 'dead' };
  await m.api.replace(ENROLLED_HOSTS, { ...(await m.api.create(ENROLLED_HOSTS, enrolled)), status }, 'status');
  const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  await m.api.create(SECRETS, { metadata: { namespace, name: 'visitor' }, data: secretData({ id_rsa: pem }) });

  const hosts = new SshHosts(m.api);
  const ssh = { user: 'root', port: 22, secretName: 'visitor' };
  const node = { node: 'cp-1', address: '127.0.0.1', record: 'cp-1', enrolledHost: enrolled.metadata.name };
  await expect(
    hosts.withHost({ namespace, cluster: 'shop', ssh, ...node }, () => Promise.resolve()).finally(() => hosts.close()),
  ).rejects.toMatchObject({
    reason: 'HostUnreachable',
    message: expect.stringContaining('the gateway has no way to it. If its gateway dead has just stopped'),
  });
  await m.api.delete(HOST_GATEWAYS, { name: 'dead' });
});

test('silent callers fill only the share of their own address', async () => {
  const greetings = Array.from({ length: 130 }, () => {
    const socket = connect({ host: '127.0.0.1', port: gateway.port, localAddress: '127.0.0.2' });
    return new Promise((resolve) => {
      socket.on('error', () => undefined).once('close', () => resolve(undefined));
      socket.once('data', () => resolve(socket));
    });
  });
  const silent = (await Promise.all(greetings)).filter(Boolean);
  expect(silent).toHaveLength(128);
  const { client, answer } = await call(await storeToken(1), await newKey(), 'mac 02:00:00:00:04:01\n');
  expect(answer).toBe('admitted\n');
  expect(await gateway.metrics()).toContain('metalflow_gateway_refusals_total{reason="TooManyLogins"} 2');
  for (const open of [client, ...silent]) open.destroy();
});

test.each([
  [['enroll', '--proxy=socks5://kim:hunter2@proxy.example'], '--proxy must be an http:// URL'],
  [['enroll', '--ttl=2y'], 'at most a year'],
  [['enroll', '--user=a;b'], 'must be a login name'],
  [['enroll', '--label=a b'], 'must be a label'],
  [['enroll', '--secret=absent'], 'create secret generic absent'],
  [['tokens', '--revoke'], 'Name the token'],
  [['tokens', 'absent'], 'There is no token default/absent'],
  [['gateway'], '--address gateway.example.com:2222'],
  [['gateway', '--listen=2222'], 'an IP address of this machine and a port'],
  [['up', '--gateway=0.0.0.0:2222'], '--gateway-address'],
])('metalflow %j says what is wrong', async (args, advice) => {
  const { code, stdout, stderr } = await m.cli(args);
  expect([code > 0, stdout]).toEqual([true, '']);
  expect(stderr).toContain(advice);
  expect(stderr).not.toContain('hunter2');
});

test('the key of a deleted SSH Secret is shut out, also if no worker ran at the time', async () => {
  const team = await m.newNamespace();
  const keys = { early: await newKey(), late: await newKey(), kept: await newKey() };
  const sessions = {};
  for (const [name, key] of Object.entries(keys)) {
    await m.api.create(SECRETS, { metadata: { namespace: team, name } });
    await publishLogin(m.api, { namespace: team, name }, key);
    sessions[name] = await eventually(() => logIn(userNameOf({ role: 'visitor', namespace: team }), key));
  }
  const open = new Set(Object.keys(sessions));
  for (const name of open) sessions[name].once('close', () => open.delete(name));

  await m.api.delete(SECRETS, { namespace: team, name: 'early' });
  await m.startWorker();
  await eventually(() => expect([...open]).toEqual(['late', 'kept']));
  await m.api.delete(SECRETS, { namespace: team, name: 'late' });
  await eventually(() => expect([...open]).toEqual(['kept']));
  await expect(logIn(userNameOf({ role: 'visitor', namespace: team }), keys.late)).rejects.toThrow('methods failed');
  sessions.kept.end();
});
