import { revisionOf } from '../resource/object.js';
import { count } from '../resource/text.js';
import { clusterNameOf, isClaimed, PROVISIONING_FINALIZER, type Cluster } from './cluster.js';
import type { ProvisioningFacts } from './facts.js';
import { releaseOf, type Release } from './hosts/records.js';
import { planStop } from '../kud/plan.js';
import type { ProvisioningPlan, ProvisioningStep } from './plan-types.js';
import { PROVISIONINGS, type NodeStatus } from './schema.js';
import { sshSettings, sshSettingsOf } from './ssh-settings.js';

/** Claims that a crash left half made: records that name us, and that no node accounts for. */
export function strayClaims({ provisioning, claims }: ProvisioningFacts, nodes: NodeStatus[]): Release[] {
  const accounted = new Set(nodes.map(({ record }) => record));
  const owned = claims.recordsOwnedBy(provisioning.metadata.uid ?? '').map(({ metadata }) => metadata.name);
  return owned.filter((record) => !accounted.has(record)).map((record) => ({ record }));
}

/** Works from the status, since the spec of a deleted Provisioning may be invalid. */
export function planRemoval(facts: ProvisioningFacts): ProvisioningPlan {
  const { provisioning } = facts;
  const { metadata, status = {} } = provisioning;
  const revision = revisionOf(PROVISIONINGS, provisioning);
  if (!metadata.finalizers?.includes(PROVISIONING_FINALIZER)) return { revision, isDeleting: true, steps: [] };

  const held = (status.nodes ?? []).filter(isClaimed);
  const cluster: Cluster = {
    revision,
    name: status.cluster ?? clusterNameOf(provisioning),
    installer: status.installer ?? 'kud',
    ssh: sshSettingsOf(provisioning) ?? sshSettings.parse(undefined),
    nodes: [],
    leaving: held.map((node) => (node.state === 'Unavailable' ? node : { ...node, state: 'Leaving' })),
  };

  const steps: ProvisioningStep[] = status.kud ? planStop(cluster.name, facts) : [];
  if (cluster.installer === 'kubeadm' && held.length)
    steps.push({ action: 'runKubeadm', summary: 'Apply the deletion policy' });
  steps.push({ action: 'removeObjects', summary: `Delete the ConfigMaps and the inventory of ${cluster.name}` });
  const releases = [...held.map(releaseOf), ...strayClaims(facts, held)];
  if (releases.length)
    steps.push({ action: 'releaseHosts', summary: `Release ${count(releases.length, 'host')}`, releases });
  return { revision, isDeleting: true, cluster, steps };
}
