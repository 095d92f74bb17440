import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { Watch } from '../../adapters/kubernetes/watch.js';
import { CONFIG_MAPS, SECRETS } from '../../domain/resource/builtin.js';
import { startStack } from '../../client/stack/stack.js';
import { eventually } from '../support/eventually.js';

const stop = new AbortController();
const sockets = new Set();
const errors = [];
let stack, direct, relay, relayed, watch;
let isOpen = true;

const named = (name) => ({ metadata: { namespace: 'default', name, labels: { watched: 'yes' } } });
const holds = (...names) =>
  eventually(() =>
    expect(
      watch
        .list()
        .map(({ metadata }) => metadata.name)
        .sort(),
    ).toEqual(names),
  );

beforeAll(async () => {
  stack = await startStack({ without: ['temporal', 'controllers'] });
  const { port } = new URL(stack.api.url);
  relay = createServer((client) => {
    if (!isOpen) return void client.destroy();
    const server = connect(Number(port), '127.0.0.1');
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      sockets.add(from.on('error', () => to.destroy()));
      from.pipe(to);
    }
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');

  const kubeconfig = readFileSync(stack.kubeconfig, 'utf8');
  direct = new KubeApi(parseKubeconfig(kubeconfig));
  relayed = new KubeApi(parseKubeconfig(kubeconfig.replace(`:${port}`, `:${relay.address().port}`)));
  await eventually(() => direct.create(CONFIG_MAPS, named('a')));
  watch = new Watch(relayed, CONFIG_MAPS, { labelSelector: 'watched' });
  void watch.run({ signal: stop.signal, timeoutMs: 2000, onError: (error) => errors.push(error) });
  await holds('a');
}, 400_000);

afterAll(async () => {
  stop.abort();
  for (const socket of sockets) socket.destroy();
  for (const each of [relay, direct, relayed]) each?.close();
  await stack?.stop();
});

test('a connection that goes silent is noticed, and the missed change arrives', async () => {
  for (const socket of sockets) socket.unpipe().pause();
  await direct.create(CONFIG_MAPS, named('b'));
  await holds('a', 'b');
  expect(errors).not.toEqual([]);
});

test('after the API server has restarted and forgotten our version, what came and went meanwhile is reported', async () => {
  const changes = [];
  watch.onChange(({ object, current }) => changes.push(`${current ? '+' : '-'}${object.metadata.name}`));
  isOpen = false;
  for (const socket of sockets) socket.destroy();
  await direct.delete(CONFIG_MAPS, named('a').metadata);
  await direct.create(CONFIG_MAPS, named('c'));
  await stack.apiServer.kill();
  await stack.apiServer.start();
  expect(watch.isHealthy).toBe(false);

  isOpen = true;
  await holds('b', 'c');
  expect([changes.sort(), watch.isHealthy]).toEqual([['+c', '-a'], true]);
});

test("a watch on Secrets' metadata holds no data, not even in kubectl's annotation", async () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"key":"hunter2"}}' };
  await direct.create(SECRETS, {
    metadata: { namespace: 'default', name: 's', annotations },
    stringData: { key: 'hunter2' },
  });
  const secrets = new Watch(direct, SECRETS, { metadataOnly: true });
  void secrets.run({ signal: stop.signal, timeoutMs: 60_000, onError: () => undefined });
  await secrets.synced;
  expect(secrets.list()).toHaveLength(1);
  expect(JSON.stringify(secrets.list())).not.toMatch(new RegExp(`hunter2|${btoa('hunter2')}`));
});
