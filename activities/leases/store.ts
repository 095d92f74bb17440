import { isDeepStrictEqual } from 'node:util';
import { isShardName, LEASES_LABEL } from '../../domain/leases/published.js';
import { CONFIG_MAPS, type ConfigMap } from '../../domain/resource/builtin.js';
import { messageOf } from '../../domain/resource/problem.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { hasCode } from '../../adapters/kubernetes/api-error.js';

/** The ConfigMaps of published leases as last seen. Each write is conditional on that, in case a former leader still runs. */
export class LeaseStore {
  private constructor(
    private readonly api: KubeApi,
    private readonly namespace: string,
    private readonly shards: Map<string, ConfigMap>,
  ) {}

  static async load(api: KubeApi, namespace: string, signal?: AbortSignal): Promise<LeaseStore> {
    const shards = new Map<string, ConfigMap>();
    for await (const { items } of api.pages(
      CONFIG_MAPS,
      { namespace, labelSelector: `${LEASES_LABEL}=true` },
      signal,
    )) {
      for (const item of items) if (isShardName(item.metadata.name)) shards.set(item.metadata.name, item);
    }
    return new LeaseStore(api, namespace, shards);
  }

  get configMaps(): ConfigMap[] {
    return [...this.shards.values()];
  }

  /** Writes only what differs. A ConfigMap that the server refuses does not hold up the others. */
  async save(wanted: Map<string, Record<string, string>>, signal?: AbortSignal): Promise<void> {
    const refusals: string[] = [];
    for (const name of new Set([...wanted.keys(), ...this.shards.keys()])) {
      signal?.throwIfAborted();
      try {
        await this.write(name, wanted.get(name));
      } catch (error) {
        if (hasCode(error, 0)) throw error;
        const isForeign = hasCode(error, 409) && !this.shards.has(name);
        refusals.push(isForeign ? `the ConfigMap ${name} exists but is not ours; delete it` : messageOf(error));
      }
    }
    if (refusals.length) throw new Error(refusals.sort()[0]);
  }

  private async write(name: string, data: Record<string, string> | undefined): Promise<void> {
    const { api, namespace, shards } = this;
    const stored = shards.get(name);
    if (!data) {
      await api.delete(CONFIG_MAPS, { namespace, name }, { resourceVersion: stored?.metadata.resourceVersion });
      shards.delete(name);
    } else if (!stored) {
      const labels = { [LEASES_LABEL]: 'true', 'app.kubernetes.io/managed-by': 'metalflow' };
      shards.set(name, await api.create(CONFIG_MAPS, { metadata: { namespace, name, labels }, data }));
    } else if (!isDeepStrictEqual({ ...stored.data }, data)) {
      shards.set(name, await api.replace(CONFIG_MAPS, { ...stored, data }));
    }
  }
}
