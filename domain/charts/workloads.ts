import type * as k8s from '@kubernetes/client-node';
import { DAEMON_SETS, DEPLOYMENTS, isReady, JOBS, namespaced, PODS } from '../resource/builtin.js';
import type { Builtin, DaemonSet, Deployment, Job, Pod } from '../resource/builtin.js';
import type { KubeObject, ResourceType } from '../resource/object.js';

type StatefulSet = Builtin<k8s.V1StatefulSet>;

const STATEFUL_SETS = namespaced<StatefulSet>('apps/v1', 'StatefulSet', 'statefulsets');

interface WorkloadKind {
  type: ResourceType;
  isRolledOut: (object: KubeObject) => boolean;
}

const kind = <T extends KubeObject>(type: ResourceType<T>, isRolledOut: (object: T) => boolean): WorkloadKind => ({
  type,
  isRolledOut: (object) => isRolledOut(object as T),
});

const isSeen = ({ metadata, status }: Deployment | DaemonSet | StatefulSet): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 1);

/** By the rules of `kubectl rollout status`. */
const KINDS = [
  kind(DEPLOYMENTS, (item) => {
    const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = item.status ?? {};
    const isWhole = updatedReplicas >= (item.spec?.replicas ?? 1) && replicas === updatedReplicas;
    return isSeen(item) && (item.spec?.paused === true || (isWhole && availableReplicas >= updatedReplicas));
  }),
  kind(DAEMON_SETS, (item) => {
    const { desiredNumberScheduled: desired = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = item.status ?? {};
    const isUpdated = item.spec?.updateStrategy?.type === 'OnDelete' || updatedNumberScheduled >= desired;
    return isSeen(item) && isUpdated && numberAvailable >= desired;
  }),
  kind(STATEFUL_SETS, (item) => {
    const { replicas = 1, updateStrategy } = item.spec ?? {};
    const { readyReplicas = 0, updatedReplicas = 0 } = item.status ?? {};
    const due = updateStrategy?.type === 'OnDelete' ? 0 : replicas - (updateStrategy?.rollingUpdate?.partition ?? 0);
    return isSeen(item) && readyReplicas >= replicas && updatedReplicas >= due;
  }),
  kind(JOBS, ({ spec, status }: Job) => spec?.suspend === true || status?.completionTime !== undefined),
  kind(PODS, (pod: Pod) => isReady(pod) || pod.status?.phase === 'Succeeded'),
];

export function workloadKindOf({ apiVersion, kind }: KubeObject): WorkloadKind | undefined {
  return KINDS.find(({ type }) => type.apiVersion === apiVersion && type.kind === kind);
}

/** The selector of a workload's pods, as a query. */
export function podSelectorOf(workload: KubeObject): string | undefined {
  const labels = Object.entries((workload as Deployment).spec?.selector?.matchLabels ?? {});
  return labels.map(([name, value]) => `${name}=${value}`).join(',') || undefined;
}
