import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { serveOnLoopback } from '../../adapters/loopback.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { refuseClone } from '../../domain/kubeadm/hosts/hardware.js';
import { readCredentials, writeKubeconfig } from '../../domain/kubeadm/kubeconfig.js';
import { clusterNameOf } from '../../domain/provisioning/cluster.js';
import { messageOf, Problem } from '../../domain/resource/problem.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import type { Session } from '../resources/session.js';
import { findProvisioning } from '../resources/status.js';
import { readKubeconfig } from './cluster-kubeconfig.js';
import { readCluster } from './masters.js';

/** kubeadm puts this name in every API server's certificate, wherever the site is. */
const SERVER_NAME = 'kubernetes';

export interface ApiProxy {
  server: string;
  kubeconfig: string;
  close: () => void;
}

export interface ProxyOptions {
  port?: number;
  /** A connection has reached no master. */
  onFailure: (message: string) => void;
}

/** Serves a cluster's API on loopback, through a master's SSH. TLS runs from end to end, so the port itself grants nothing. */
export async function openApiProxy(session: Session, name: string, options: ProxyOptions): Promise<ApiProxy> {
  const { api } = session;
  const provisioning = await findProvisioning(session, name);
  const credentials = readCredentials(await readKubeconfig(api, provisioning.metadata));
  if (!credentials)
    throw new Error(`The kubeconfig of ${name} is damaged. Delete its Secret, and it is written again.`);
  const ssh = new SshHosts(api);
  let lastGood: string | undefined;

  /** The masters are read each time, since the proxy may outlast a move or a swap. */
  async function withTunnel(work: (tunnel: Duplex) => Promise<unknown>): Promise<void> {
    const cluster = await readCluster(api, await findProvisioning(session, name));
    const failures: string[] = [];
    for (const node of cluster.masters.toSorted((a, b) => Number(b.name === lastGood) - Number(a.name === lastGood))) {
      try {
        return await overSsh(ssh).withHost(sshTargetOf(cluster, node), async (host) => {
          const [tunnel, identification] = await Promise.all([host.connectToApi(), host.node.identify()]);
          refuseClone(identification, node);
          lastGood = node.name;
          // Either end may hang up at any time.
          await work(tunnel).catch(() => undefined);
        });
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        failures.push(error.message);
      }
    }
    throw new Error(failures.join('\n') || `The cluster ${cluster.name} has no master that can be dialled.`);
  }
  const carry = (socket: Socket): Promise<void> =>
    withTunnel((tunnel) => pipeline(socket, tunnel, socket)).catch((error: unknown) =>
      options.onFailure(messageOf(error)),
    );

  try {
    await withTunnel(() => Promise.resolve());
    const { port, close } = await serveOnLoopback(options.port ?? 0, carry);
    const server = `https://127.0.0.1:${port}`;
    const kubeconfig = writeKubeconfig(clusterNameOf(provisioning), {
      ...credentials,
      server,
      serverName: SERVER_NAME,
    });
    return { server, kubeconfig, close: () => void [close(), ssh.close()] };
  } catch (error) {
    ssh.close();
    throw error;
  }
}
