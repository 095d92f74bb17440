import type { DeletionActivities } from '../../activities/kubeadm/deletion.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import type { HeldCluster, Outcome } from '../../domain/provisioning/installer.js';
import { CAUSES_SHOWN, HOST_NOT_RESET, type Leftover } from '../../domain/provisioning/leftovers.js';
import { NO_NEWS } from '../../domain/provisioning/outcome.js';
import { stalled } from '../../domain/resource/problem.js';
import { reconciling } from '../../domain/resource/status.js';
import { listSome } from '../../domain/resource/text.js';
import { obstacleOf } from '../convergence/obstacles.js';
import type { Pass } from '../convergence/pass.js';
import { stepsOf } from '../convergence/steps.js';
import { steps } from './activities.js';
import { forAll } from './batches.js';

const { beginDeletion, reportLeftovers, deleteKubeconfig } = stepsOf<DeletionActivities>();

/** A host that cannot be reset does not hold up the deletion. It is not among `wiped`, and so stays retained. */
export async function removeWithKubeadm(pass: Pass, cluster: HeldCluster): Promise<Outcome> {
  const doomed = await beginDeletion('Stop the backups, and read deletionPolicy', cluster);
  if (!doomed) return NO_NEWS;

  await pass.report(reconciling('Resetting', 'Wiping Kubernetes from the hosts.'));
  const wiped = new Set<string>();
  const leftovers: Leftover[] = [];
  const leave = ({ name, address }: ClusterNode, cause: string): void =>
    void leftovers.push({ name, address, cause: leftovers.length < CAUSES_SHOWN ? cause : undefined });
  await forAll(cluster.leaving, async (node) => {
    if (node.state === 'Unavailable') return leave(node, node.message ?? 'its host is gone.');
    await steps.resetNode(`Reset ${node.name}`, doomed, node, true).then(
      () => wiped.add(node.record),
      (error: unknown) => leave(node, obstacleOf(error).message),
    );
  });

  // While a master may still run, the Secret is the way into its cluster.
  const isOver = cluster.leaving.every(({ roles, record }) => !roles.includes('master') || wiped.has(record));
  if (isOver) await deleteKubeconfig('Delete the kubeconfig Secret', doomed);
  const outcome = { ...NO_NEWS, removed: [...wiped], wiped: [...wiped] };
  if (leftovers.length === 0) return outcome;

  await reportLeftovers('Name the hosts that were not wiped', cluster.revision, leftovers);
  const names = listSome(
    leftovers.map(({ name }) => name),
    100,
  );
  const message = `Not wiped: ${names}.${isOver ? '' : ' The kubeconfig Secret is kept.'}`;
  return { ...outcome, obstacle: stalled(HOST_NOT_RESET, message).toObstacle() };
}
