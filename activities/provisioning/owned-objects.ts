import {
  addressConfigMapName,
  inventorySecretName,
  macConfigMapName,
  type Cluster,
} from '../../domain/provisioning/cluster.js';
import { isControlledBy, laidOver, matchesContent, refuseForeign } from '../../domain/provisioning/objects.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS, SECRETS, type ConfigMap, type Secret } from '../../domain/resource/builtin.js';
import type { ResourceType } from '../../domain/resource/object.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';

/** Creates or updates an object of the cluster. It never writes over one that belongs to something else. */
export async function writeOwned<T extends ConfigMap | Secret>(
  api: KubeApi,
  type: ResourceType<T>,
  cluster: Cluster,
  wanted: NoInfer<T>,
): Promise<void> {
  await api.update(type, wanted.metadata, (stored) => {
    const refusal = refuseForeign(stored, type.kind, cluster);
    if (refusal) throw refusal;
    return matchesContent(stored, wanted) ? undefined : laidOver(stored, wanted);
  });
}

export async function removeOwned(api: KubeApi, { name, revision }: Cluster): Promise<void> {
  // `kubectl delete --cascade=orphan` asks to keep them.
  if ((await readRevision(api, PROVISIONINGS, revision)).metadata.finalizers?.includes('orphan')) return;
  const objects: [ResourceType, string][] = [
    [CONFIG_MAPS, addressConfigMapName(name)],
    [CONFIG_MAPS, macConfigMapName(name)],
    [SECRETS, inventorySecretName(name)],
  ];
  for (const [type, objectName] of objects) {
    const stored = await api.get(type, { namespace: revision.namespace, name: objectName });
    if (stored && isControlledBy(stored, revision.uid))
      await api.delete(type, stored.metadata, { uid: stored.metadata.uid });
  }
}
