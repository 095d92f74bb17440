import { once } from 'node:events';
import { createServer } from 'node:http';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';

const object = { metadata: { namespace: 'default', name: 'a' } };
let server, api, methods;

// A real API server cannot be made to close a connection at this very moment.
beforeEach(async () => {
  const used = new WeakSet();
  methods = [];
  server = createServer(({ method, socket }, response) => {
    methods.push(method);
    if (used.has(socket)) return socket.destroy();
    used.add(socket);
    response.end(JSON.stringify(object));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const kubeconfig = {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: {} }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  };
  api = new KubeApi(parseKubeconfig(JSON.stringify(kubeconfig)));
  await api.get(CONFIG_MAPS, object.metadata);
});

afterEach(() => {
  api.close();
  server.close();
});

describe('when the server closes a kept connection just as it is used', () => {
  test('a read is sent again', async () => {
    expect(await api.get(CONFIG_MAPS, object.metadata)).toEqual(object);
    expect(methods).toEqual(['GET', 'GET', 'GET']);
  });

  test('a write is not, since it may have taken effect', async () => {
    await expect(api.create(CONFIG_MAPS, object)).rejects.toMatchObject({ reason: 'KubernetesUnavailable' });
    expect(methods).toEqual(['GET', 'POST']);
  });
});
