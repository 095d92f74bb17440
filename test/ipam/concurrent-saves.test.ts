import fc from 'fast-check';
import { changePools } from '../../domain/ipam/change-pools.js';
import { addressNumber } from '../../domain/ipam/spans.js';
import { allocateHosts, entriesInUse } from '../../domain/vino/addresses.js';
import { currentNetwork, nodeSet, validVino } from '../support/vino/specs.js';

class Interrupted extends Error {}

/** The API server's compare-and-swap, with each call run when the scheduler says and some lost on the way. */
function flakyStore(scheduler, faults) {
  const pools = new Map();
  let version = 0;
  const turn = () => scheduler.schedule(Promise.resolve());
  return {
    pools,
    namespace: 'vino-system',
    list: async () => (await turn(), structuredClone([...pools.values()])),
    async save(pool) {
      await turn();
      const fault = faults.pop();
      const stored = pools.get(pool.metadata.name);
      if (fault === 'request lost' || stored?.metadata.resourceVersion !== pool.metadata.resourceVersion)
        throw new Interrupted();
      // As in Kubernetes, a write that changes nothing keeps the version.
      const unchanged = JSON.stringify(stored) === JSON.stringify(pool);
      const saved = unchanged
        ? stored
        : structuredClone({ ...pool, metadata: { ...pool.metadata, resourceVersion: String(++version) } });
      pools.set(pool.metadata.name, saved);
      expectNothingGivenTwice([...pools.values()]);
      if (fault === 'answer lost') throw new Interrupted();
      return structuredClone(saved);
    },
  };
}

function expectNothingGivenTwice(pools) {
  const allocations = pools.flatMap(({ spec }) => spec.allocatedIPs);
  const blocks = pools.flatMap(({ spec }) => spec.allocatedRanges ?? []).filter((block) => block.allocatedTo);
  const inBlocks = blocks.flatMap(({ start }) => [0n, 1n].map((offset) => addressNumber(start) + offset));
  for (const given of [
    allocations.map(({ mac }) => mac),
    [...allocations.map(({ ip }) => addressNumber(ip)), ...inBlocks],
  ]) {
    if (new Set(given).size !== given.length) throw new Error(`Given twice among ${given.join(' ')}`);
  }
}

// The same network in two spellings, one that overlaps it with other MACs, and two apart from it that share its MACs.
const small = (n, changes) =>
  currentNetwork(n, { macPrefix: '', instanceSubnetBitStep: 1, dhcpAllocationStop: `10.${n}.8.19`, ...changes });
const NETWORKS = [
  small(1),
  small(1, { subnet: '10.1.2.0/16' }),
  small(1, { subnet: '10.1.0.0/20', macPrefix: '06:00:00:00:00:00' }),
  small(2),
  small(3),
];

const writer = fc.record({
  networks: fc.shuffledSubarray(NETWORKS, { minLength: 1, maxLength: 2 }),
  hosts: fc.integer({ min: 1, max: 2 }),
  leaves: fc.boolean(),
});
const faultList = fc.array(fc.constantFrom('none', 'none', 'request lost', 'answer lost'), { maxLength: 12 });

async function untilSaved(store, change) {
  for (;;) {
    try {
      return await changePools(store, change);
    } catch (error) {
      if (!(error instanceof Interrupted)) throw error;
    }
  }
}

test('no address, block or MAC is given twice, or lost, with concurrent Vinos and interrupted saves', async () => {
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.array(writer, { minLength: 2, maxLength: 4 }),
    faultList,
    async (scheduler, writers, faults) => {
      const store = flakyStore(scheduler, [...faults]);
      const runs = writers.map(async ({ networks, hosts, leaves }, index) => {
        const named = networks.map((network, i) => ({ ...network, name: `net${i}` }));
        const networkInterfaces = named.map(({ name }, i) => ({ name: `eth${i}`, network: name }));
        const vino = validVino({ networks: named, nodes: [nodeSet({ networkInterfaces })] }, `v${index}`);
        const names = Array.from({ length: hosts }, (_, i) => `host${index}${i}`);
        const given = await untilSaved(store, (allocator) => {
          expect(allocateHosts(allocator, vino, names).size).toBe(0);
          return [...new Set(names.flatMap((host) => entriesInUse(allocator, vino, host)))];
        });
        if (!leaves) return given;
        await untilSaved(store, (allocator) =>
          allocator.release(allocator.holdingsOf(`default/v${index}`).map(({ entry }) => entry)),
        );
        return [];
      });

      const promised = (await scheduler.waitFor(Promise.all(runs))).flat();
      const stored = [...store.pools.values()].flatMap(({ spec }) => [
        ...spec.allocatedIPs,
        ...(spec.allocatedRanges ?? []),
      ]);
      const sorted = (entries) => entries.map((entry) => JSON.stringify(entry)).sort();
      expect(sorted(stored.filter((entry) => entry.allocatedTo))).toEqual(sorted(promised));
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 60 });
});
