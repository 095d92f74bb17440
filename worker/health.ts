import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { messageOf } from '../domain/resource/problem.js';

export interface HealthOptions {
  port: number;
  address?: string;
  registry: Registry;
  /** Why the worker is not ready. Empty when it is. */
  faults: () => Promise<string[]>;
}

export async function serveHealth({ port, address, registry, faults }: HealthOptions): Promise<Server> {
  async function answer(path: string | undefined): Promise<[number, string]> {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/metrics') return [200, await registry.metrics()];
    if (path !== '/readyz') return [404, 'Try /healthz, /readyz or /metrics.\n'];
    const found = await faults();
    return found.length ? [503, `${found.join('\n')}\n`] : [200, 'ok\n'];
  }

  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0])
      .catch((error: unknown): [number, string] => [500, messageOf(error)])
      .then(([code, body]) => response.writeHead(code, { 'content-type': registry.contentType }).end(body));
  });
  try {
    await once(server.listen(port, address), 'listening');
  } catch (error) {
    throw new Error(`Cannot listen on --health-port ${port}: ${messageOf(error)}`, { cause: error });
  }
  return server;
}
