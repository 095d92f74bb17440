import { API_PORT } from '../../domain/kubeadm/settings.js';
import { ADMIN_CONF } from '../../domain/kubeadm/paths.js';
import { readCredentials, writeKubeconfig, type Credentials } from '../../domain/kubeadm/kubeconfig.js';
import type { StepContext } from '../../domain/kubeadm/step-context.js';
import { messageOf, retryable } from '../../domain/resource/problem.js';
import { KubeApiError } from '../../adapters/kubernetes/api-error.js';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import type { Host } from '../../adapters/ssh/host.js';
import { withMember, waitUntil, type Clients } from './node-access.js';

export interface Master {
  host: Host;
  /** The API of the cluster that we run, through this master's SSH. */
  cluster: KubeApi;
  credentials: Credentials;
}

export async function openCluster(host: Host): Promise<Master> {
  const credentials = readCredentials((await host.readFile(ADMIN_CONF))?.toString() ?? '');
  if (!credentials) {
    throw host.problem(
      'retry',
      'ClusterUnavailable',
      `${ADMIN_CONF} is missing or damaged. Copy it from another master.`,
    );
  }
  // Only the certificate and key are taken over: a kubeconfig may also name programs to run and files to read.
  const { 'client-certificate-data': certificate, 'client-key-data': key } = credentials.user;
  const login = { ...credentials, user: { 'client-certificate-data': certificate, 'client-key-data': key } };
  const config = parseKubeconfig(writeKubeconfig('cluster', login));
  return { host, credentials: login, cluster: new KubeApi(config, host.httpsAgent('127.0.0.1', API_PORT)) };
}

/** Why this master's API server cannot be used now, or nothing if it can. */
export async function whyNotReady({ host, cluster }: Master): Promise<string | undefined> {
  try {
    await cluster.transport.text({ method: 'GET', path: '/readyz', timeoutMs: 10_000 });
    // A server that has just started may be ready before it knows who may do what.
    await cluster.transport.text({ method: 'GET', path: '/api/v1/namespaces/kube-system', timeoutMs: 10_000 });
    return undefined;
  } catch (error) {
    if (!(error instanceof KubeApiError)) throw error;
    return `${host.label}: the API server is not ready: ${host.redact(messageOf(error)).slice(0, 300)}`;
  }
}

export async function awaitApi(host: Host, seconds = 240): Promise<Master> {
  const master = await openCluster(host);
  await waitUntil({ reason: 'ClusterUnavailable', seconds }, () => whyNotReady(master));
  return master;
}

/** Works on the cluster through the plan's master, once its API server is ready. */
export function withCluster<T>(clients: Clients, site: StepContext, work: (master: Master) => Promise<T>): Promise<T> {
  if (!site.via) throw retryable('ClusterUnavailable', 'No master of the cluster answers.');
  return withMember(clients, site, site.via, async ({ host }) => {
    try {
      return await work(await awaitApi(host, 60));
    } catch (error) {
      // Its reason codes speak of the management cluster.
      if (!(error instanceof KubeApiError)) throw error;
      if (error.remedy === 'stall') throw host.problem('stall', 'ClusterRefused', error.message);
      throw host.problem('retry', 'ClusterUnavailable', error.message);
    }
  });
}
