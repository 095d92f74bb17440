import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { writeKubeconfig, type Credentials } from '../../domain/kubeadm/kubeconfig.js';
import type { Helm } from './helm.js';

export interface ApiTunnel {
  credentials: Credentials;
  connect: () => Promise<Duplex>;
}

/** Gives `work` the flags that lead Helm through the tunnel. TLS runs from end to end, so the port itself grants nothing. */
export async function withClusterFlags<T>(
  helm: Helm,
  { credentials, connect }: ApiTunnel,
  work: (flags: string[]) => Promise<T>,
): Promise<T> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => undefined));
    const close = (): void => void socket.destroy();
    connect().then((tunnel) => pipeline(socket, tunnel, socket, close), close);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const { port } = server.address() as AddressInfo;
    const kubeconfig = await helm.file(
      writeKubeconfig('cluster', { ...credentials, server: `https://127.0.0.1:${port}` }),
    );
    return await work([`--kubeconfig=${kubeconfig}`, `--kube-tls-server-name=${new URL(credentials.server).hostname}`]);
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}
