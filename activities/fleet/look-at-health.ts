import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { notChecked } from '../../domain/fleet/check-times.js';
import { judgedAt, withHealth } from '../../domain/fleet/cluster-status.js';
import {
  allowingForWork,
  healthOf,
  healthWithoutAccess,
  HEALTHY,
  isReported,
  SITE_UNREACHABLE,
  type Health,
} from '../../domain/fleet/health.js';
import { withNodeWarnings } from '../../domain/kubeadm/status/node-warnings.js';
import { networkNoteOf } from '../../domain/kubeadm/status/observations.js';
import { EXPIRED_LOGIN } from '../../domain/node/log-cause.js';
import { heldNodes } from '../../domain/provisioning/cluster.js';
import type { KubeadmStatus } from '../../domain/provisioning/kubeadm-schema.js';
import { isSuspended } from '../../domain/provisioning/plan-blocked.js';
import { PROVISIONINGS, type Provisioning, type ProvisioningStatus } from '../../domain/provisioning/schema.js';
import { digestOf } from '../../domain/resource/names.js';
import { keyOf, revisionOf } from '../../domain/resource/object.js';
import { messageOf } from '../../domain/resource/problem.js';
import { conditionOf, stateOf } from '../../domain/resource/status.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { lookAtCluster, type LiveCluster } from '../kubeadm/look/look-at-cluster.js';
import { lookAtHosts } from '../kubeadm/look/look-at-hosts.js';
import { unlessFailing, type Clients } from '../kubeadm/node-access.js';
import { fingerprintOf } from '../kubeadm/node/inspect.js';
import { runningClusterOf } from '../kubeadm/running-cluster.js';
import type { StatusWriter } from '../status/status-writer.js';

// High, since an offline site holds its place for a whole dial timeout while it costs nothing.
const SITES_AT_ONCE = 256;
const NODES_AT_ONCE = 20;

/** For an API server that has just been restarted, and for one on a master that has just come back. */
const PATIENCE_SECONDS = { restart: 30, boot: 120 };

export interface Lookers extends Pick<Clients, 'hosts'> {
  status: StatusWriter;
}

/**
 * Checks each cluster, and writes its status only where that differs. Gives the verdicts by cluster. The checks begin
 * `apartMs` after one another.
 */
export async function lookAtHealth(
  clients: Lookers,
  clusters: Provisioning[],
  apartMs = 0,
): Promise<Map<string, Health>> {
  const began = Date.now();
  const looks = await mapConcurrently(SITES_AT_ONCE, clusters.entries(), async ([index, provisioning]) => {
    const wait = began + index * apartMs - Date.now();
    if (wait > 0) await sleep(wait);
    const health = await checkCluster(clients, provisioning);
    return [keyOf(provisioning.metadata), health] as const;
  });
  return new Map(looks);
}

async function checkCluster(clients: Lookers, provisioning: Provisioning): Promise<Health> {
  // One cluster's failure must neither leave its old verdict standing nor keep the others from their check.
  const { health, notes } = await readHealth(clients, provisioning).catch((error: unknown): Findings => ({
    health: notChecked(`The last one failed: ${messageOf(error)}`),
  }));
  // The work that explains a fault may have ended while the check ran.
  const verdict = allowingForWork(health, provisioning.status);
  const { generation = 0 } = provisioning.metadata;
  const withFindings = (stored: ProvisioningStatus): ProvisioningStatus =>
    judgedAt(
      withHealth({ ...stored, kubeadm: { ...stored.kubeadm, ...notes } }, verdict, Date.now()),
      generation,
      HEALTHY,
    );
  await writeIfNew(clients, provisioning, withFindings);
  if (health.status !== 'Unknown') await visitNodes(clients, provisioning);
  return health;
}

interface Findings {
  health: Health;
  notes?: KubeadmStatus;
}

async function readHealth({ hosts }: Lookers, provisioning: Provisioning): Promise<Findings> {
  const cluster = { ...runningClusterOf(provisioning), hosts };
  const { settings, masters } = cluster;
  const look = (patienceSeconds: number): Promise<LiveCluster> =>
    lookAtCluster(cluster, masters, {
      settings,
      patienceSeconds,
      readsOnMaster: true,
      certifies: isSuspended(provisioning) ? [] : heldNodes(provisioning),
      isOldNews: (fault) => isReported(provisioning, fault),
    });
  let live = await look(0);
  if (!live.cluster) {
    const { status, reason } = conditionOf(provisioning, HEALTHY) ?? {};
    const whyNoAccess = async (): Promise<Health | undefined> => {
      const { seen, unreachable } = await lookAtHosts(cluster, masters, false);
      return seen.length ? undefined : healthWithoutAccess([...unreachable.values()]);
    };
    let health = await whyNoAccess();
    if (!health && status !== 'False' && !(live.denial && live.denial.reason === reason)) {
      live = await look(reason === SITE_UNREACHABLE ? PATIENCE_SECONDS.boot : PATIENCE_SECONDS.restart);
      if (!live.cluster) health = await whyNoAccess();
    }
    if (health) return { health };
  }
  return { health: healthOf(live, settings), notes: networkNoteOf(settings, live.cluster) };
}

/** Renews the warnings on disks and clocks, and has the cluster inspected if a node has changed, moved or needs a certificate. */
async function visitNodes(clients: Lookers, provisioning: Provisioning): Promise<void> {
  // A workflow that is at work inspects the nodes itself.
  if (stateOf(provisioning)?.phase === 'Reconciling') return;
  const { kubeadm, nextCheckAt = '' } = provisioning.status ?? {};
  const cluster = runningClusterOf(provisioning);
  const members = new Map(
    kubeadm?.members?.filter(({ unreachable }) => !unreachable).map((each) => [each.record, each]),
  );
  const nodes = heldNodes(provisioning).filter(({ record, state }) => members.has(record) && state !== 'Unavailable');
  const visits = await mapConcurrently(NODES_AT_ONCE, nodes, (node) =>
    unlessFailing(
      clients.hosts.withHost(sshTargetOf(cluster, node), async (host) => ({
        name: node.name,
        health: await host.node.health(),
        hasChanged: (await fingerprintOf(host, cluster.settings, node)) !== members.get(node.record)?.fingerprint,
      })),
    ),
  );
  const seen = visits.filter((visit) => visit !== undefined);
  const isInspectionDue =
    seen.some(
      ({ hasChanged, health }) => hasChanged || health.hasMoved || EXPIRED_LOGIN.test(health.kubelet.lastLog),
    ) &&
    Date.parse(nextCheckAt) > Date.now() &&
    !isSuspended(provisioning);
  await writeIfNew(clients, provisioning, (stored) => ({
    ...stored,
    kubeadm: { ...stored.kubeadm, warnings: withNodeWarnings(stored.kubeadm?.warnings, seen) },
    ...(isInspectionDue && { nextCheckAt: new Date().toISOString() }),
  }));
}

/** Sends no request at all if the cached status has it already. */
async function writeIfNew(
  { status }: Lookers,
  provisioning: Provisioning,
  change: (stored: ProvisioningStatus) => ProvisioningStatus,
): Promise<void> {
  const { status: known = {} } = provisioning;
  if (digestOf(change(known)) !== digestOf(known))
    await status.update(PROVISIONINGS, revisionOf(PROVISIONINGS, provisioning), change);
}
