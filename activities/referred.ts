import type { KubeApi } from '../adapters/kubernetes/api.js';
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from '../domain/resource/object.js';
import { waiting } from '../domain/resource/problem.js';

/** The ConfigMap or Secret that a field of a spec names. The controller signals when a missing one comes. */
export async function readReferred<T extends KubeObject>(
  api: Pick<KubeApi, 'get'>,
  type: ResourceType<T>,
  name: ObjectName,
  field: string,
): Promise<T> {
  const found = await api.get(type, name);
  if (found) return found;
  throw waiting(
    'ReferenceMissing',
    `The ${type.kind} ${keyOf(name)}, which ${field} names, does not exist. Create it.`,
  );
}
