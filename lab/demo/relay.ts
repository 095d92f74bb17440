// Carries connections across the sandbox's edge. A network namespace stops TCP, but not a socket in the file system.
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { join } from 'node:path';

function relayTo(open: (client: Socket) => Socket): Server {
  return createServer((client) => {
    const upstream = open(client);
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      from.pipe(to);
      from.on('error', () => to.destroy()).unref();
    }
  }).unref();
}

const socketPath = (sandbox: string, port: number): string => join(sandbox, `port-${port}`);

/** Outside: takes a free port on loopback, which leads to the same port in the sandbox. */
export async function listenOutside(sandbox: () => string): Promise<number> {
  const server = relayTo((client) => connect(socketPath(sandbox(), client.localPort ?? 0)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Inside: passes on what arrives for that port. */
export async function listenInside(sandbox: string, port: number): Promise<void> {
  await once(relayTo(() => connect(port, '127.0.0.1')).listen(socketPath(sandbox, port)), 'listening');
}
