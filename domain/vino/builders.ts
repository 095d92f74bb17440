import { isReady, type DaemonSet, type Pod } from '../resource/builtin.js';
import type { KubeObject } from '../resource/object.js';

const BUILDER_CONTAINER = 'vino-builder';
const HASH_LABEL = 'controller-revision-hash';

export interface ControllerRevision extends KubeObject {
  revision: number;
}

/** Each host's pod. One that has no node yet, is being deleted or has ended counts for nothing. */
export function podsByHost(pods: readonly Pod[]): Map<string, Pod> {
  const live = pods.filter(
    ({ metadata, status }) => !metadata.deletionTimestamp && !['Failed', 'Succeeded'].includes(status?.phase ?? ''),
  );
  const oldestFirst = live.sort((a, b) =>
    (a.metadata.creationTimestamp ?? '') < (b.metadata.creationTimestamp ?? '') ? -1 : 1,
  );
  return new Map(oldestFirst.flatMap((pod) => (pod.spec?.nodeName ? [[pod.spec.nodeName, pod]] : [])));
}

export function isObserved({ metadata, status }: DaemonSet): boolean {
  return (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
}

/** The DaemonSet controller's own test. After an edit is undone, only the hash shows that an older pod is current. */
export function isUpToDate(pod: Pod, daemonSet: DaemonSet, revisions: readonly ControllerRevision[]): boolean {
  const { [HASH_LABEL]: hash, 'pod-template-generation': generation } = pod.metadata.labels ?? {};
  if (hash === undefined && generation === undefined) return true;
  if (generation === daemonSet.metadata.annotations?.['deprecated.daemonset.template.generation']) return true;
  const newest = revisions.toSorted((a, b) => b.revision - a.revision)[0];
  return isObserved(daemonSet) && newest !== undefined && hash === newest.metadata.labels?.[HASH_LABEL];
}

/** Names one start of the builder, which reads its annotation once per start. Nothing while it is not running. */
export function builderRun(pod: Pod | undefined): string | undefined {
  if (!pod) return undefined;
  const container = pod.status?.containerStatuses?.find(({ name }) => name === BUILDER_CONTAINER);
  const running =
    isReady(pod) || (container ? container.state?.running !== undefined : pod.status?.phase === 'Running');
  return running
    ? `${pod.metadata.uid}/${container?.restartCount ?? 0}/${container?.state?.running?.startedAt ?? ''}`
    : undefined;
}
