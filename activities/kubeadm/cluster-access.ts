import type { ApiOptions, KubeadmHost } from '../../adapters/kubeadm/kubeadm-host.js';
import { KubeApiError } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { isUsableLogin, userOf } from '../../domain/kubeadm/ca/own-login.js';
import { apiTroubleOf } from '../../domain/kubeadm/gate/api-access.js';
import { RELEASED_DNS } from '../../domain/kubeadm/gate/unmanaged-pods.js';
import { readCredentials, type Credentials } from '../../domain/kubeadm/kubeconfig.js';
import type { StepContext } from '../../domain/kubeadm/steps/context.js';
import { ADMIN_CONF, PATHS } from '../../domain/node/paths.js';
import { DEPLOYMENTS, isReady, PODS, type Deployment } from '../../domain/resource/builtin.js';
import { Problem, retryable, type Obstacle } from '../../domain/resource/problem.js';
import { lookUntil, withMember, type HostAccess } from './node-access.js';

export interface Master {
  host: KubeadmHost;
  /** The API of the cluster that we run, through this master's SSH. */
  cluster: KubeApi;
  /** The login of `cluster`: Metalflow's own, or that of admin.conf while the master has no other. */
  credentials: Credentials;
  admin: Credentials;
}

export type ClusterAccess = HostAccess & Pick<StepContext, 'via'>;

export async function openCluster(host: KubeadmHost, options?: ApiOptions): Promise<Master> {
  const [conf = '', own = ''] = await Promise.all(
    [ADMIN_CONF, PATHS.ownLogin].map(async (path) => (await host.os.files.read(path))?.toString()),
  );
  const credentials = readCredentials(conf);
  if (!credentials) {
    throw host.problem(
      'retry',
      'ClusterUnavailable',
      `${ADMIN_CONF} is missing or damaged. Copy it from another master.`,
    );
  }
  // Only the certificate and key are taken over: a kubeconfig may also name programs to run and files to read.
  const { 'client-certificate-data': certificate, 'client-key-data': key } = credentials.user;
  const admin = { ...credentials, user: { 'client-certificate-data': certificate, 'client-key-data': key } };
  const login = isUsableLogin(own, admin, Date.now()) ? { ...admin, user: userOf(own) } : admin;
  return { host, credentials: login, admin, cluster: host.api(login, login === admin ? undefined : options) };
}

/** What `read` gives, or why this master's API server cannot be used now. */
export async function readOrObstacle<T>(
  master: Master,
  read: () => Promise<T>,
): Promise<{ value: T } | { obstacle: Obstacle }> {
  const { transport } = master.cluster;
  try {
    await transport.text({ method: 'GET', path: '/readyz', timeoutMs: 10_000 });
    // A server that has just started may be ready before it knows who may do what.
    await transport.text({ method: 'GET', path: '/api/v1/namespaces/kube-system', timeoutMs: 10_000 });
    return { value: await read() };
  } catch (error) {
    if (!(error instanceof KubeApiError)) throw error;
    const { reason, message } = apiTroubleOf(error.code, error.message);
    return { obstacle: master.host.problem('retry', reason, message).toObstacle() };
  }
}

/** The same, with the obstacle as text. */
export async function readIfReady<T extends object>(master: Master, read: () => Promise<T>): Promise<T | string> {
  const answer = await readOrObstacle(master, read);
  return 'value' in answer ? answer.value : answer.obstacle.message;
}

export async function isApiReady(host: KubeadmHost): Promise<boolean> {
  return 'value' in (await readOrObstacle(await openCluster(host), () => Promise.resolve()));
}

export async function awaitApi(host: KubeadmHost, seconds = 240): Promise<Master> {
  const master = await openCluster(host);
  const look = (): ReturnType<typeof readOrObstacle> => readOrObstacle(master, () => Promise.resolve());
  const answer = await lookUntil(host, seconds, look, (seen) => 'value' in seen);
  if ('obstacle' in answer) throw new Problem(answer.obstacle);
  return master;
}

/** Works on the plan's master, whether its API server is ready or not. */
export function withMaster<T>(access: ClusterAccess, work: (host: KubeadmHost) => Promise<T>): Promise<T> {
  if (!access.via) throw retryable('ClusterUnavailable', 'No master of the cluster answers.');
  return withMember(access, access.via, async ({ host }) => {
    try {
      return await work(host);
    } catch (error) {
      // Its reason codes speak of the management cluster.
      if (!(error instanceof KubeApiError)) throw error;
      if (error.remedy === 'stall') throw host.problem('stall', 'ClusterRefused', error.message);
      throw host.problem('retry', 'ClusterUnavailable', error.message);
    }
  });
}

/** Works on the cluster through the plan's master, once its API server is ready. */
export function withCluster<T>(access: ClusterAccess, work: (master: Master) => Promise<T>): Promise<T> {
  return withMaster(access, async (host) => work(await awaitApi(host, 60)));
}

export function readDns(cluster: KubeApi): Promise<Deployment | undefined> {
  return cluster.get(DEPLOYMENTS, { namespace: 'kube-system', name: 'coredns' });
}

export async function isDnsReady(cluster: KubeApi): Promise<boolean> {
  return isDnsUp(cluster, await readDns(cluster));
}

export async function isDnsUp(cluster: KubeApi, dns: Deployment | undefined): Promise<boolean> {
  // A cluster whose owner has left CoreDNS out is not waited for.
  if (!dns || (dns.status?.availableReplicas ?? 0) > 0) return true;
  // The Deployment does not count the pods that a drain has taken from it.
  return (await cluster.list(PODS, { namespace: 'kube-system', labelSelector: RELEASED_DNS })).some(isReady);
}
