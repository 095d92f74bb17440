import { readRevision, removeFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import { addressConfigMapName, PROVISIONING_FINALIZER, type Cluster } from '../../domain/provisioning/cluster.js';
import type { Release } from '../../domain/provisioning/hosts/records.js';
import { addressConfigMap, amendedAddresses } from '../../domain/provisioning/objects.js';
import { withNews, type NodeNews } from '../../domain/provisioning/outcome.js';
import type { Findings, ProvisioningPlan, ProvisioningStep } from '../../domain/provisioning/plan-types.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';
import type { Observed } from '../../domain/resource/messages.js';
import type { ResourceRef, ResourceRevision } from '../../domain/resource/object.js';
import { recordEvent } from '../status/events.js';
import { claimHosts } from './claim-hosts.js';
import type { ProvisioningDependencies } from './dependencies.js';
import { removeOwned, writeOwned } from './owned-objects.js';
import { releaseHosts } from './release-hosts.js';
import { answerEdit, changeStatus, plannedRows, registerCluster, withFindings, withNodes } from './status.js';

export interface ProvisioningActivities {
  /** Nothing if the Provisioning is gone. */
  planProvisioning: (ref: ResourceRef, observed: Observed) => Promise<ProvisioningPlan | undefined>;
  registerCluster: (revision: ResourceRevision, cluster: Pick<Cluster, 'name' | 'installer'>) => Promise<void>;
  recordFindings: (revision: ResourceRevision, findings: Findings) => Promise<void>;
  recordWarning: (revision: ResourceRevision, warning: { reason: string; message: string }) => Promise<void>;
  claimHosts: (cluster: Cluster, step: ProvisioningStep<'claimHosts'>) => Promise<void>;
  /** `step` is what the pass of this earlier revision last said that it was doing. */
  answerEdit: (revision: ResourceRevision, step: string | undefined) => Promise<void>;
  recordNodeStates: (revision: ResourceRevision, news: NodeNews[]) => Promise<void>;
  publishAddresses: (cluster: Cluster) => Promise<void>;
  /** For a cluster whose installer has got only part of the way. Both lists name HostRecords. */
  amendAddresses: (cluster: Cluster, nodes: { joined: string[]; removed: string[] }) => Promise<void>;
  removeObjects: (cluster: Cluster) => Promise<void>;
  releaseHosts: (revision: ResourceRevision, releases: Release[]) => Promise<void>;
  finishDeletion: (revision: ResourceRevision) => Promise<void>;
}

export function createProvisioningActivities(deps: ProvisioningDependencies): ProvisioningActivities {
  const { api } = deps;
  return {
    async planProvisioning(ref, observed) {
      await deps.caughtUp(observed);
      const provisioning = await api.get(PROVISIONINGS, ref);
      return provisioning && deps.plan(provisioning);
    },
    registerCluster: (revision, cluster) => registerCluster(deps, revision, cluster),
    async recordFindings(revision, { nodes, ...findings }) {
      await changeStatus(deps, revision, (status) =>
        withFindings(status, { ...findings, nodes: nodes && plannedRows(status, nodes) }),
      );
    },
    recordWarning: (revision, warning) => recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', ...warning }),
    claimHosts: (cluster, { warnings }) => claimHosts(deps, cluster, warnings),
    answerEdit: (revision, step) => answerEdit(deps, revision, step),
    // What was seen on a host stays true after an edit.
    async recordNodeStates(revision, news) {
      await deps.status.update(PROVISIONINGS, revision, (status) =>
        withNodes(status, withNews(status.nodes ?? [], news)),
      );
    },
    async publishAddresses(cluster) {
      await readRevision(api, PROVISIONINGS, cluster.revision);
      await writeOwned(api, CONFIG_MAPS, cluster, addressConfigMap(cluster));
    },
    async amendAddresses(cluster, nodes) {
      const { revision, name } = cluster;
      await readRevision(api, PROVISIONINGS, revision);
      const stored = await api.get(CONFIG_MAPS, { namespace: revision.namespace, name: addressConfigMapName(name) });
      if (stored || nodes.joined.length)
        await writeOwned(api, CONFIG_MAPS, cluster, amendedAddresses(stored, cluster, nodes));
    },
    removeObjects: (cluster) => removeOwned(api, cluster),
    releaseHosts: (revision, releases) => releaseHosts(deps, revision, releases),
    finishDeletion: (revision) => removeFinalizer(api, PROVISIONINGS, revision, PROVISIONING_FINALIZER),
  };
}
