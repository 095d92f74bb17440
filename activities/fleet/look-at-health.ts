import { mapConcurrently } from '../../adapters/concurrently.js';
import { withHealth } from '../../domain/fleet/cluster-status.js';
import { HEALTHY, healthOf, SILENCE, type Health } from '../../domain/fleet/health.js';
import { expectsNetwork } from '../../domain/kubeadm/settings.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { keyOf, revisionOf } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';
import { conditionOf, statusMessage } from '../../domain/resource/status.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { identityOf } from '../../domain/kubeadm/kubeconfig.js';
import { openCluster } from '../kubeadm/cluster-access.js';
import { readCluster } from '../kubeadm/look/look-at-cluster.js';
import { unlessFailing, type Clients } from '../kubeadm/node-access.js';
import { runningClusterOf } from '../kubeadm/running-cluster.js';
import type { StatusWriter } from '../status/status-writer.js';

// A site that is offline takes a whole dial timeout, and nothing else.
const SITES_AT_ONCE = 256;

export interface Lookers extends Pick<Clients, 'hosts'> {
  status: StatusWriter;
}

/** Looks at each cluster, and writes its condition only where the answer differs. Gives the answers by cluster. */
export async function lookAtHealth(clients: Lookers, clusters: Provisioning[]): Promise<Map<string, Health>> {
  const looks = await mapConcurrently(SITES_AT_ONCE, clusters, async (provisioning) => {
    const health = await readHealth(clients, provisioning).catch((error: unknown) => {
      if (error instanceof Problem) return SILENCE;
      throw error;
    });
    const known = conditionOf(provisioning, HEALTHY);
    if (known?.status !== health.status || known.message !== statusMessage(health.message)) {
      const revision = revisionOf(PROVISIONINGS, provisioning);
      await clients.status.update(PROVISIONINGS, revision, (stored) => withHealth(stored, health, Date.now()));
    }
    return [keyOf(provisioning.metadata), health] as const;
  });
  return new Map(looks);
}

/** Through the first master that answers for this cluster. */
async function readHealth({ hosts }: Lookers, provisioning: Provisioning): Promise<Health> {
  const cluster = runningClusterOf(provisioning);
  const { settings, masters, identity } = cluster;
  let answered = false;
  for (const master of masters) {
    const look = hosts.withHost(sshTargetOf(cluster, master), async (host) => {
      const opened = await unlessFailing(openCluster(host));
      const isOurs = opened && identityOf(opened.credentials.ca) === identity;
      const live = isOurs ? await readCluster(opened, master.record, { labelling: new Map(), settings }) : undefined;
      // A connection that was open may have been cut, and that is no fault of the cluster's.
      if (!live) await host.node.health();
      return { live };
    });
    const answer = await unlessFailing(look);
    if (answer?.live) return healthOf(answer.live, expectsNetwork(settings));
    answered ||= answer !== undefined;
  }
  return answered ? healthOf({}, true) : SILENCE;
}
