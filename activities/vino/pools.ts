import pLimit from 'p-limit';
import { changePools, type PoolStore } from '../../domain/ipam/change-pools.js';
import type { Allocator } from '../../domain/ipam/allocator.js';
import { IP_POOLS } from '../../domain/ipam/pool.js';
import { redoOnConflict } from '../../adapters/kubernetes/api-error.js';
import type { VinoContext } from './gather-facts.js';

// Compare-and-swap keeps writers correct. Taking turns within one process only avoids most conflicts.
const inTurn = pLimit(1);

/** `stillWanted` runs after each read, and throws to stop an attempt that has outlived its Vino's spec. */
export function updatePools(
  { api, namespace }: VinoContext,
  change: (allocator: Allocator) => unknown,
  stillWanted: () => Promise<unknown>,
): Promise<unknown> {
  const store: PoolStore = {
    namespace,
    async list() {
      const pools = await api.list(IP_POOLS, { namespace });
      await stillWanted();
      return pools;
    },
    save: (pool) => (pool.metadata.resourceVersion ? api.replace(IP_POOLS, pool) : api.create(IP_POOLS, pool)),
  };
  return inTurn(() => redoOnConflict(() => changePools(store, change)));
}
