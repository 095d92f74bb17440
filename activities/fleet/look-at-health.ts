import { mapConcurrently } from '../../adapters/concurrently.js';
import { withHealth } from '../../domain/fleet/cluster-status.js';
import { healthOf, HEALTHY, SILENCE, type Health } from '../../domain/fleet/health.js';
import { identityOf } from '../../domain/kubeadm/kubeconfig.js';
import { expectsNetwork } from '../../domain/kubeadm/network/pod-traffic.js';
import { heldNodes } from '../../domain/provisioning/cluster.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { keyOf, revisionOf } from '../../domain/resource/object.js';
import { Problem } from '../../domain/resource/problem.js';
import { conditionOf, stateOf, statusMessage } from '../../domain/resource/status.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { openCluster } from '../kubeadm/cluster-access.js';
import { readCluster } from '../kubeadm/look/look-at-cluster.js';
import { unlessFailing, type Clients } from '../kubeadm/node-access.js';
import { fingerprintOf } from '../kubeadm/node/inspect.js';
import { runningClusterOf } from '../kubeadm/running-cluster.js';
import type { StatusWriter } from '../status/status-writer.js';

// High, since an offline site holds its place for a whole dial timeout while it costs nothing.
const SITES_AT_ONCE = 256;
const NODES_AT_ONCE = 20;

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
    if (health.status !== 'Unknown') await noticeDrift(clients, provisioning);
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
      const live = isOurs ? await readCluster(opened, master.record, settings) : undefined;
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

/** Has the cluster inspected now if any node's files or values have changed since its last inspection. */
async function noticeDrift({ hosts, status }: Lookers, provisioning: Provisioning): Promise<void> {
  const { kubeadm, nextCheckAt = '' } = provisioning.status ?? {};
  if (stateOf(provisioning)?.phase === 'Reconciling' || !(Date.parse(nextCheckAt) > Date.now())) return;
  const cluster = runningClusterOf(provisioning);
  const members = new Map(
    kubeadm?.members?.filter(({ unreachable }) => !unreachable).map((each) => [each.record, each]),
  );
  const nodes = heldNodes(provisioning).filter(({ record, state }) => members.has(record) && state !== 'Unavailable');
  const changed = await mapConcurrently(NODES_AT_ONCE, nodes, async (node) => {
    const now = await unlessFailing(
      hosts.withHost(sshTargetOf(cluster, node), (host) => fingerprintOf(host, cluster.settings, node)),
    );
    return now !== undefined && now !== members.get(node.record)?.fingerprint;
  });
  if (!changed.includes(true)) return;
  await status.update(PROVISIONINGS, cluster.revision, (stored) => ({
    ...stored,
    nextCheckAt: new Date().toISOString(),
  }));
}
