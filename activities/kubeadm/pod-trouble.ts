import type { KubeApi, ListOptions } from '../../adapters/kubernetes/api.js';
import { EVENTS, isReady, PODS, type Pod } from '../../domain/resource/builtin.js';
import { keyOf } from '../../domain/resource/object.js';
import { clip, printable } from '../../domain/resource/text.js';
import { redact } from '../../domain/ssh/redact.js';
import { unlessFailing } from './node-access.js';

function containersOf({ status }: Pod): NonNullable<NonNullable<Pod['status']>['containerStatuses']> {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** A sentence on why the pod is not ready, in the words of its log, its container or its last warning. */
export async function quotePod(cluster: KubeApi, pod: Pod, { readsLog = true } = {}): Promise<string> {
  const { message, phase = 'Pending' } = pod.status ?? {};
  const container = containersOf(pod).find(({ ready }) => !ready);
  const { waiting, terminated } = container?.state ?? {};
  const hasExited = container && (terminated ?? container.lastState?.terminated);
  const words =
    (hasExited && readsLog ? await lastLogLine(cluster, pod, container.name) : undefined) ??
    waiting?.message ??
    message ??
    (await lastWarning(cluster, pod));
  const state = waiting?.reason ?? terminated?.reason ?? phase;
  return `The pod ${keyOf(pod.metadata)} is not ready (${state})${quoted(words)}`;
}

const quoted = (words: string | undefined): string => (words ? `: "${clip(printable(redact(words)), 400)}"` : '.');

export function quoteDns(cluster: KubeApi): Promise<string | undefined> {
  return quoteFirst(cluster, { namespace: 'kube-system', labelSelector: 'k8s-app=kube-dns' }, () => true);
}

/** Other pods' logs are none of our business, and may hold anything. */
function bringsNetwork({ spec, metadata }: Pod): boolean {
  const writesCniConfig = spec?.volumes?.some(({ hostPath }) => hostPath?.path.startsWith('/etc/cni'));
  return spec?.hostNetwork === true && (writesCniConfig === true || metadata.labels?.['k8s-app'] === 'kube-proxy');
}

export function quoteNetworkOf(cluster: KubeApi, node: string): Promise<string | undefined> {
  return quoteFirst(cluster, { fieldSelector: `spec.nodeName=${node}` }, bringsNetwork);
}

async function quoteFirst(
  cluster: KubeApi,
  among: ListOptions,
  counts: (pod: Pod) => boolean,
): Promise<string | undefined> {
  const pod = (await unlessFailing(cluster.list(PODS, among)))?.find((item) => counts(item) && !isReady(item));
  return pod && quotePod(cluster, pod);
}

async function lastLogLine(cluster: KubeApi, { metadata }: Pod, container: string): Promise<string | undefined> {
  const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/log`;
  const query = { container, tailLines: 1, limitBytes: 2000 };
  // The API server may not reach that node's kubelet.
  const text = await unlessFailing(cluster.transport.text({ method: 'GET', path, query, timeoutMs: 5000 }));
  return text?.trim() || undefined;
}

async function lastWarning(cluster: KubeApi, { metadata: { namespace, uid } }: Pod): Promise<string | undefined> {
  const fieldSelector = `involvedObject.uid=${uid},type=Warning`;
  const events = await unlessFailing(cluster.list(EVENTS, { namespace, fieldSelector }));
  return events?.toSorted((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? '')).at(-1)?.message;
}
