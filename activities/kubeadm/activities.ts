import type { MarkedNode, ClusterIdentity, StepContext } from '../../domain/kubeadm/step-context.js';
import type { Cluster, ClusterNode } from '../../domain/provisioning/cluster.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { NODES } from '../../domain/resource/builtin.js';
import type { ResourceRef, ResourceRevision } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import { cordon, drainStartedAt, uncordonNode } from '../drain/cordon.js';
import { drainNode } from '../drain/drain.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import type { StatusWriter } from '../status/status-writer.js';
import type { BackupSchedules } from './backup-schedules.js';
import { backUpMasters } from './backups.js';
import { withCluster } from './cluster-access.js';
import { removeMember } from './etcd.js';
import type { Clients } from './node-access.js';
import { planPass, type PlannedPass } from './plan-pass.js';
import { takeScheduledBackup } from './scheduled-backup.js';
import { applyManifests } from './steps/apply-manifests.js';
import { initCluster } from './steps/init-cluster.js';
import { joinNodes } from './steps/join-nodes.js';
import { markNodes } from './steps/mark-nodes.js';
import { prepareHost } from './steps/prepare-host.js';
import { publishKubeconfig } from './steps/publish-kubeconfig.js';
import { reconfigureNode } from './steps/reconfigure-node.js';
import { renewCertificates } from './steps/renew-certificates.js';
import { resetNode } from './steps/reset-node.js';
import { restoreCluster, unpackBackup } from './steps/restore-cluster.js';
import { routePods } from './steps/route-pods.js';
import { upgradeComponents, upgradeKubelet } from './steps/upgrade-node.js';
import { verifyCluster } from './steps/verify-cluster.js';

const UPGRADE_BACKUPS_KEPT = 3;

export interface KubeadmContext extends Clients {
  status: StatusWriter;
  schedules: BackupSchedules;
  backupDir?: string;
}

export interface DrainRound {
  drained: boolean;
  /** An eviction was refused, or pods linger, though the drain began longer ago than `drainTimeout`. */
  overdue: boolean;
  message: string;
}

type NodeStep = (site: StepContext, node: MarkedNode) => Promise<void>;
type NodesStep = (site: StepContext, nodes: MarkedNode[]) => Promise<void>;

export interface KubeadmActivities {
  planKubeadm: (cluster: Cluster) => Promise<PlannedPass | undefined>;
  /** At a safe point, ends the pass if the resource has been edited. */
  announceKubeadmStep: (revision: ResourceRevision, state: State, isSafePoint: boolean) => Promise<void>;
  prepareHost: NodeStep;
  initCluster: NodeStep;
  publishKubeconfig: (site: StepContext) => Promise<void>;
  joinNodes: NodesStep;
  routePods: NodesStep;
  applyClusterManifests: (site: StepContext) => Promise<void>;
  markNodes: NodesStep;
  verifyCluster: (site: StepContext, names: string[]) => Promise<void>;
  drainClusterNode: (site: StepContext, name: string) => Promise<DrainRound>;
  uncordonClusterNode: (site: StepContext, name: string) => Promise<void>;
  dropEtcdMember: (site: StepContext, id: string) => Promise<void>;
  resetNode: (cluster: ClusterIdentity, node: ClusterNode, release: boolean) => Promise<void>;
  deleteClusterNode: (site: StepContext, name: string) => Promise<void>;
  reconfigureNode: NodeStep;
  backUpBeforeUpgrade: (site: StepContext, at: string) => Promise<string>;
  upgradeComponents: NodeStep;
  upgradeKubelet: NodeStep;
  renewCertificates: NodeStep;
  unpackBackup: (site: StepContext, node: MarkedNode, request: string) => Promise<void>;
  restoreCluster: (site: StepContext, node: MarkedNode, request: string, nodes: string[]) => Promise<void>;
  takeScheduledBackup: (ref: ResourceRef, at: string) => Promise<void>;
}

export function createKubeadmActivities(context: KubeadmContext): KubeadmActivities {
  const { api, status, backupDir } = context;
  const using =
    <Args extends unknown[], Result>(step: (context: KubeadmContext, ...args: Args) => Result) =>
    (...args: Args): Result =>
      step(context, ...args);
  return {
    planKubeadm: using(planPass),
    prepareHost: using(prepareHost),
    initCluster: using(initCluster),
    joinNodes: using(joinNodes),
    routePods: using(routePods),
    applyClusterManifests: using(applyManifests),
    markNodes: using(markNodes),
    verifyCluster: using(verifyCluster),
    resetNode: using(resetNode),
    reconfigureNode: using(reconfigureNode),
    upgradeComponents: using(upgradeComponents),
    upgradeKubelet: using(upgradeKubelet),
    renewCertificates: using(renewCertificates),
    unpackBackup: using(unpackBackup),
    restoreCluster: using(restoreCluster),
    takeScheduledBackup: using(takeScheduledBackup),

    async announceKubeadmStep(revision, state, isSafePoint) {
      if (isSafePoint) await readRevision(api, PROVISIONINGS, revision);
      await status.setState(PROVISIONINGS, revision, state);
    },
    async publishKubeconfig(site) {
      const identity = await publishKubeconfig(context, site);
      await status.update(PROVISIONINGS, site.revision, (stored) => ({
        ...stored,
        kubeadm: { ...stored.kubeadm, identity, server: `https://${site.server}` },
      }));
    },
    drainClusterNode: (site, name) =>
      withCluster(context, site, async ({ cluster }) => {
        const { drained, message } = await drainNode(cluster, name);
        const node = drained ? undefined : await cordon(cluster, name);
        return { drained, message, overdue: !!node && Date.now() - drainStartedAt(node) > site.settings.drainTimeout };
      }),
    uncordonClusterNode: (site, name) => withCluster(context, site, ({ cluster }) => uncordonNode(cluster, name)),
    dropEtcdMember: (site, id) => withCluster(context, site, ({ host }) => removeMember(host, id)),
    deleteClusterNode: (site, name) =>
      withCluster(context, site, async ({ cluster }) => void (await cluster.delete(NODES, { name }))),
    backUpBeforeUpgrade: (site, at) =>
      backUpMasters(
        context,
        site,
        site.via ? [site.via] : [],
        { series: 'upgrade', at, keep: UPGRADE_BACKUPS_KEPT },
        backupDir,
      ),
  };
}
