// Jest's global set-up. It keeps the servers that outlive a test file, and starts each when a file first asks for it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

async function openServers() {
  const { StackPool, startTestStack } = await import('./stack-pool.js');
  const pool = new StackPool();
  let shared;
  return {
    async share() {
      const { kubeconfig, temporalAddress } = await (shared ??= startTestStack({ without: ['controllers'] }));
      return { kubeconfig, temporalAddress };
    },
    async borrow() {
      const { id, kubeconfig, temporalAddress, api } = await pool.borrow();
      return { id, kubeconfig, temporalAddress, api };
    },
    giveBack: (id) => pool.giveBack(id),
    restartTemporal: (id, options) => pool.restartTemporal(id, options),
    stop: () => Promise.allSettled([pool.stop(), shared?.then((stack) => stack.stop())]),
  };
}

export default async function offerSharedServers() {
  let servers;
  const answer = async (request) => (await (servers ??= openServers()))[request.url.slice(1)](...(await json(request)));
  const server = createServer((request, response) => {
    answer(request).then(
      (result) => response.writeHead(200, { connection: 'close' }).end(JSON.stringify(result ?? null)),
      (error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env.METALFLOW_SHARED_SERVERS = `http://127.0.0.1:${server.address().port}`;

  globalThis.stopSharedServers = async () => {
    server.close().closeAllConnections();
    await (await servers)?.stop();
  };
}
