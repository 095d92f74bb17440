import { count, listSome } from '../resource/text.js';
import { heldNodes, type Cluster, type ClusterNode } from './cluster.js';
import type { ProvisioningFacts } from './facts.js';
import type { Placement } from './hosts/placement.js';
import { claimedRecord, type Release } from './hosts/records.js';
import { macConfigMap, matchesContent } from './objects.js';
import type { ProvisioningStep } from './plan-types.js';
import type { NodeStatus } from './schema.js';

/** Claims that a crash left half made: records that name us, and that no node accounts for. */
export function strayClaims({ provisioning, claims }: ProvisioningFacts, nodes: NodeStatus[]): Release[] {
  const accounted = new Set(nodes.map(({ record }) => record));
  const owned = claims.recordsOwnedBy(provisioning.metadata.uid ?? '').map(({ metadata }) => metadata.name);
  return owned.filter((record) => !accounted.has(record)).map((record) => ({ record }));
}

export function planUndo(facts: ProvisioningFacts, nodes: NodeStatus[]): ProvisioningStep[] {
  const releases = strayClaims(facts, nodes);
  return releases.length
    ? [{ action: 'undoClaims', summary: `Give back ${count(releases.length, 'half-claimed host')}`, releases }]
    : [];
}

export function planClaims(cluster: Cluster, { shortfalls }: Placement, facts: ProvisioningFacts): ProvisioningStep[] {
  const { claims, inventory, objects } = facts;
  const held = new Set(heldNodes(facts.provisioning).map(({ record }) => record));
  const lacksMark = ({ host }: ClusterNode): boolean =>
    host?.kind === 'BareMetalHost' && inventory.host(host)?.consumer?.uid !== cluster.revision.uid;
  const isUnclaimed = (node: ClusterNode): boolean =>
    !held.has(node.record) || claimedRecord(claims.record(node.record), cluster, node) !== undefined || lacksMark(node);
  const unclaimed = cluster.nodes.filter((node) => node.state !== 'Unavailable' && isUnclaimed(node));
  if (unclaimed.length === 0 && matchesContent(objects.macConfigMap, macConfigMap(cluster))) return [];

  const fresh = unclaimed.filter(({ record }) => !held.has(record));
  const names = listSome(fresh.map(({ name }) => name));
  const warnings = fresh.flatMap(({ name }) =>
    shortfalls.has(name) ? `${cluster.name}/${name}: ${shortfalls.get(name)}` : [],
  );
  const summary = fresh.length
    ? `Claim ${count(fresh.length, 'host')} for ${names}`
    : 'Bring the claims and the MAC ConfigMap up to date';
  return [{ action: 'claimHosts', summary, warnings: warnings.slice(0, 10) }];
}
