// Jest's global set-up. It offers one set of servers to all test files, and starts it when the first one asks.
import { once } from 'node:events';
import { createServer } from 'node:http';

async function start() {
  const { startStack } = await import('../../dist/client/stack/stack.js');
  const { crdsFor } = await import('../../dist/domain/kinds.js');
  return startStack({ crds: crdsFor({ machine: true, metal3: true }), without: ['controllers'] });
}

export default async function offerSharedServers() {
  let starting;
  const server = createServer((_request, response) => {
    (starting ??= start()).then(
      ({ kubeconfig, temporalAddress }) => response.end(JSON.stringify({ kubeconfig, temporalAddress })),
      (error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env.METALFLOW_SHARED_SERVERS = `http://127.0.0.1:${server.address().port}`;

  globalThis.stopSharedServers = async () => {
    server.close().closeAllConnections();
    const stack = await starting?.catch(() => undefined);
    await stack?.stop();
  };
}
