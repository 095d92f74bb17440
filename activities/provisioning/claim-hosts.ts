import { BARE_METAL_HOSTS, type ConsumerRef } from '../../domain/hosts/bare-metal-host.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { MACHINES } from '../../domain/machine/machine.js';
import { isClaimed, type Cluster, type ClusterNode } from '../../domain/provisioning/cluster.js';
import { consumerRefFor, isProvisioningRef } from '../../domain/provisioning/hosts/ownership.js';
import { identityOf } from '../../domain/provisioning/hosts/placement.js';
import { claimedRecord } from '../../domain/provisioning/hosts/records.js';
import { macConfigMap } from '../../domain/provisioning/objects.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';
import { SUPERSEDED, superseded, Problem } from '../../domain/resource/problem.js';
import { redoOnConflict } from '../../adapters/kubernetes/api-error.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import { recordEvent } from '../status/events.js';
import type { ProvisioningDependencies } from './dependencies.js';
import { releaseClaims } from './release-hosts.js';
import { writeOwned } from './owned-objects.js';
import { changeStatus, plannedRows, withNodes } from './status.js';

/**
 * Takes all of the cluster's hosts, or none that it did not have. A lost race ends the pass, and the next plan
 * names the winner or picks other hosts.
 */
export async function claimHosts(deps: ProvisioningDependencies, cluster: Cluster, warnings: string[]): Promise<void> {
  const { api } = deps;
  const { revision } = cluster;
  const before = await readRevision(api, PROVISIONINGS, revision);
  const held = new Set(before.status?.nodes?.filter(isClaimed).map(({ record }) => record));
  const nodes = cluster.nodes.filter(({ state }) => state !== 'Unavailable');
  const fresh = nodes.filter(({ record }) => !held.has(record));

  try {
    await writeRecords(deps, cluster, nodes);
    await refuseTwins(deps, cluster, fresh);
    await mapConcurrently(8, nodes, (node) => markHost(deps, cluster, node, !held.has(node.record)));
    const rows = [...cluster.nodes, ...cluster.leaving];
    await changeStatus(deps, revision, (status) => withNodes(status, plannedRows(status, rows)), before);
  } catch (error) {
    if (error instanceof Problem && error.reason === SUPERSEDED) await undo(deps, cluster, fresh);
    throw error;
  }
  await writeOwned(api, CONFIG_MAPS, cluster, macConfigMap(cluster));
  for (const message of warnings)
    await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: 'HostTooSmall', message });
}

/** Someone else's claim counts for as long as its Provisioning exists. */
async function isAnothers(
  { api }: ProvisioningDependencies,
  { revision }: Cluster,
  { namespace, name = '', uid }: ConsumerRef,
): Promise<boolean> {
  if (uid === revision.uid) return false;
  return !uid || (await api.get(PROVISIONINGS, { namespace, name }))?.metadata.uid === uid;
}

/** One by one and in one order for everybody, so that of two rivals one always gets through. */
async function writeRecords(deps: ProvisioningDependencies, cluster: Cluster, nodes: ClusterNode[]): Promise<void> {
  let newest = 0;
  for (const node of nodes.toSorted((a, b) => (a.record < b.record ? -1 : 1))) {
    const record = await deps.api.update(HOST_RECORDS, { name: node.record }, async (stored) => {
      if (stored?.spec.owner && (await isAnothers(deps, cluster, stored.spec.owner))) {
        await deps.seen('records', stored.metadata.resourceVersion);
        throw superseded();
      }
      return claimedRecord(stored, cluster, node);
    });
    newest = Math.max(newest, Number(record?.metadata.resourceVersion));
  }
  await deps.seen('records', String(newest));
}

/** Two clusters that name one machine in different ways write different records. Whoever wrote later sees both. */
async function refuseTwins(deps: ProvisioningDependencies, cluster: Cluster, fresh: ClusterNode[]): Promise<void> {
  for (const { spec } of fresh.flatMap((node) => deps.claims.recordsLike(identityOf(node, cluster.ssh)))) {
    if (spec.owner && (await isAnothers(deps, cluster, spec.owner))) throw superseded();
  }
}

function markHost(
  deps: ProvisioningDependencies,
  cluster: Cluster,
  { host }: ClusterNode,
  isFresh: boolean,
): Promise<void> {
  const { api } = deps;
  return redoOnConflict(async () => {
    if (host?.kind === 'Machine' && isFresh) {
      // A Machine looks for a claim before it deletes its instance, so one of the two sees the other.
      const machine = await api.get(MACHINES, host);
      if (!machine || machine.metadata.deletionTimestamp) throw superseded();
    }
    if (host?.kind !== 'BareMetalHost') return;

    const stored = await api.get(BARE_METAL_HOSTS, host);
    const { resourceVersion } = stored?.metadata ?? {};
    const consumer = stored?.spec?.consumerRef;
    if (consumer?.uid === cluster.revision.uid) return;
    if (!stored || (consumer && (!isProvisioningRef(consumer) || (await isAnothers(deps, cluster, consumer))))) {
      await deps.seen('hosts', resourceVersion);
      throw superseded();
    }
    await api.patch(BARE_METAL_HOSTS, host, {
      metadata: { resourceVersion },
      spec: { consumerRef: consumerRefFor(cluster.revision) },
    });
  });
}

/** Leaves alone the claims that another attempt of this step has committed meanwhile. */
async function undo(deps: ProvisioningDependencies, { revision }: Cluster, fresh: ClusterNode[]): Promise<void> {
  const provisioning = await deps.api.get(PROVISIONINGS, revision);
  const committed = new Set(
    provisioning?.metadata.uid === revision.uid ? provisioning.status?.nodes?.map(({ record }) => record) : [],
  );
  await releaseClaims(
    deps.api,
    revision.uid,
    fresh.filter(({ record }) => !committed.has(record)).map(({ record }) => ({ record })),
  );
}
