import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { writeFile } from 'node:fs/promises';

/**
 * A relay between a worker and a test stack's API server. `decide(method, path)` may return 'before' or 'after' to
 * leave a request unanswered for good, before or after the server has acted on it.
 */
export async function startApiGate(stack, decide) {
  const { url, ca, token } = stack.api;
  const agent = new Agent({ ca, keepAlive: true });
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const hold = decide(incoming.method, incoming.url);
    if (hold === 'before') return;
    const { host, ...headers } = incoming.headers;
    const options = { agent, method: incoming.method, headers: { ...headers, authorization: `Bearer ${token}` } };
    const forwarded = request(url + incoming.url, options, (reply) => {
      if (hold) return void reply.resume();
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, outgoing, () => undefined);
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const kubeconfig = join(stack.folder, 'gate.kubeconfig');
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const config = {
    'current-context': 'gate',
    contexts: [{ name: 'gate', context: { cluster: 'gate', user: 'gate' } }],
    clusters: [{ name: 'gate', cluster }],
    users: [{ name: 'gate', user: {} }],
  };
  await writeFile(kubeconfig, JSON.stringify(config));
  return {
    kubeconfig,
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
