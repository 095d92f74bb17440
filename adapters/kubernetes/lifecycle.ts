import type { KubeObject, ResourceRevision, ResourceType } from '../../domain/resource/object.js';
import { superseded } from '../../domain/resource/problem.js';
import { redoOnConflict, unlessMissing } from './api-error.js';
import type { KubeApi } from './api.js';

export function isRevision({ metadata }: KubeObject, { uid, generation }: ResourceRevision): boolean {
  return metadata.uid === uid && metadata.generation === generation;
}

/** The resource, if it is still as the workflow read it. An edit, a deletion or a namesake voids the step. */
export async function readRevision<T extends KubeObject>(
  api: KubeApi,
  type: ResourceType<T>,
  revision: ResourceRevision,
): Promise<T> {
  const resource = await api.get(type, revision);
  if (!resource || !isRevision(resource, revision)) throw superseded();
  return resource;
}

/** Gives the resource as it then is. */
export function addFinalizer<T extends KubeObject>(
  api: KubeApi,
  type: ResourceType<T>,
  revision: ResourceRevision,
  finalizer: string,
): Promise<T> {
  return redoOnConflict(async () => {
    const resource = await readRevision(api, type, revision);
    const { finalizers = [], resourceVersion, deletionTimestamp } = resource.metadata;
    if (finalizers.includes(finalizer) || deletionTimestamp) return resource;
    return api.patch(type, revision, { metadata: { resourceVersion, finalizers: [...finalizers, finalizer] } });
  });
}

export function removeFinalizer(
  api: KubeApi,
  type: ResourceType,
  revision: ResourceRevision,
  finalizer: string,
): Promise<void> {
  return redoOnConflict(async () => {
    const { uid, finalizers = [], resourceVersion } = (await api.get(type, revision))?.metadata ?? {};
    if (uid !== revision.uid || !finalizers.includes(finalizer)) return;
    const metadata = { resourceVersion, finalizers: finalizers.filter((name) => name !== finalizer) };
    await unlessMissing(api.patch(type, revision, { metadata }));
  });
}
