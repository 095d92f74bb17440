import { expectsNetwork } from '../../../domain/kubeadm/plan/index.js';
import type { StepContext } from '../../../domain/kubeadm/step-context.js';
import { versionIn } from '../../../domain/kubeadm/version.js';
import { isReady, namespaced, NODES, type KubeNode } from '../../../domain/resource/builtin.js';
import type { KubeObject } from '../../../domain/resource/object.js';
import { listSome } from '../../../domain/resource/text.js';
import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import { withCluster } from '../cluster-access.js';
import { waitUntil, type Clients } from '../node-access.js';

type Deployment = KubeObject & { status?: { availableReplicas?: number } };
const DEPLOYMENTS = namespaced<Deployment>('apps/v1', 'Deployment', 'deployments');

/** A cluster whose owner has left CoreDNS out is not waited for. */
export async function isDnsReady(cluster: KubeApi): Promise<boolean> {
  const dns = await cluster.get(DEPLOYMENTS, { namespace: 'kube-system', name: 'coredns' });
  return !dns || (dns.status?.availableReplicas ?? 0) > 0;
}

export function whyNotUp(name: string, node: KubeNode | undefined, { settings }: StepContext): string | undefined {
  if (!node) return `${name} has not registered`;
  const version = versionIn(node.status?.nodeInfo?.kubeletVersion);
  if (version !== settings.version) return `${name} reports version ${version ?? 'none'}`;
  if (isReady(node) || !expectsNetwork(settings)) return undefined;
  const cause = node.status?.conditions?.find(({ type }) => type === 'Ready')?.message;
  return `${name} is not Ready (${cause ?? 'no report'})`;
}

/** Gives up after a short while, so that the cause reaches the status and an edit can reach the workflow. */
export function verifyCluster(clients: Clients, site: StepContext, names: string[]): Promise<void> {
  return withCluster(clients, site, ({ cluster }) =>
    waitUntil({ reason: 'NodesNotReady', seconds: 45 }, async () => {
      const nodes = new Map((await cluster.list(NODES)).map((node) => [node.metadata.name, node]));
      const faults = names.flatMap((name) => whyNotUp(name, nodes.get(name), site) ?? []);
      if (faults.length) return `${listSome(faults, 5, '; ')}.`;
      if (!expectsNetwork(site.settings) || (await isDnsReady(cluster))) return undefined;
      return 'No CoreDNS pod is available. `kubectl -n kube-system describe pods -l k8s-app=kube-dns` shows why.';
    }),
  );
}
