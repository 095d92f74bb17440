import { PROVISIONING_FINALIZER, type Cluster } from '../../domain/provisioning/cluster.js';
import type { Release } from '../../domain/provisioning/hosts/records.js';
import { inventorySecret } from '../../domain/kud/hosts-ini.js';
import { touchedByInstaller } from '../../domain/provisioning/node-states.js';
import { addressConfigMap } from '../../domain/provisioning/objects.js';
import { isVirtletCluster } from '../../domain/provisioning/parse.js';
import type { Findings, ProvisioningPlan, ProvisioningStep } from '../../domain/provisioning/plan-types.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS, SECRETS } from '../../domain/resource/builtin.js';
import type { Observed } from '../../domain/resource/messages.js';
import type { ResourceRef, ResourceRevision } from '../../domain/resource/object.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { readRevision, removeFinalizer } from '../../adapters/kubernetes/lifecycle.js';
import { claimHosts } from './claim-hosts.js';
import type { ProvisioningDependencies } from './dependencies.js';
import { adoptInstall, startInstaller, stopInstaller } from '../kud/installer-job.js';
import { removeOwned, writeOwned } from './owned-objects.js';
import { releaseHosts } from './release-hosts.js';
import { changeStatus, registerCluster, withFindings, withNodes } from './status.js';

export interface ProvisioningActivities {
  /** Nothing if the Provisioning is gone. */
  planProvisioning: (ref: ResourceRef, observed: Observed) => Promise<ProvisioningPlan | undefined>;
  registerCluster: (revision: ResourceRevision, cluster: Pick<Cluster, 'name' | 'installer'>) => Promise<void>;
  recordFindings: (revision: ResourceRevision, findings: Findings) => Promise<void>;
  claimHosts: (cluster: Cluster, step: ProvisioningStep<'claimHosts'>) => Promise<void>;
  adoptInstall: (cluster: Cluster, step: ProvisioningStep<'adoptInstall'>) => Promise<void>;
  stopInstaller: (cluster: Cluster, step: ProvisioningStep<'stopInstaller'>) => Promise<void>;
  verifyHosts: (cluster: Cluster) => Promise<void>;
  writeInventory: (cluster: Cluster) => Promise<void>;
  startInstaller: (cluster: Cluster, step: ProvisioningStep<'startInstaller'>) => Promise<void>;
  publishAddresses: (cluster: Cluster) => Promise<void>;
  removeObjects: (cluster: Cluster) => Promise<void>;
  releaseHosts: (revision: ResourceRevision, releases: Release[]) => Promise<void>;
  finishDeletion: (revision: ResourceRevision) => Promise<void>;
}

export function createProvisioningActivities(deps: ProvisioningDependencies): ProvisioningActivities {
  const { api, ssh } = deps;
  return {
    async planProvisioning(ref, observed) {
      await deps.caughtUp(observed);
      const provisioning = await api.get(PROVISIONINGS, ref);
      return provisioning && deps.plan(provisioning);
    },
    registerCluster: (revision, cluster) => registerCluster(deps, revision, cluster),
    async recordFindings(revision, findings) {
      await changeStatus(deps, revision, (status) => withFindings(status, findings));
    },
    claimHosts: (cluster, { warnings }) => claimHosts(deps, cluster, warnings),
    adoptInstall: (cluster, step) => adoptInstall(deps, cluster, step),
    stopInstaller: (cluster, step) => stopInstaller(deps, cluster, step),
    async verifyHosts(cluster) {
      // Logging in checks the host key, the MAC and sudo.
      await mapConcurrently(20, cluster.nodes, (node) =>
        ssh.withHost(sshTargetOf(cluster, node), () => Promise.resolve()),
      );
    },
    async writeInventory(cluster) {
      const provisioning = await readRevision(api, PROVISIONINGS, cluster.revision);
      await writeOwned(api, SECRETS, cluster, inventorySecret(cluster, isVirtletCluster(provisioning)));
    },
    startInstaller: (cluster, step) => startInstaller(deps, cluster, step),
    async publishAddresses(cluster) {
      await changeStatus(deps, cluster.revision, (status) =>
        cluster.installer === 'kubeadm' ? withNodes(status, touchedByInstaller(status.nodes ?? [], 'Ready')) : status,
      );
      await writeOwned(api, CONFIG_MAPS, cluster, addressConfigMap(cluster));
    },
    removeObjects: (cluster) => removeOwned(api, cluster),
    releaseHosts: (revision, releases) => releaseHosts(deps, revision, releases),
    finishDeletion: (revision) => removeFinalizer(api, PROVISIONINGS, revision, PROVISIONING_FINALIZER),
  };
}
