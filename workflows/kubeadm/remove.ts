import type { Cluster } from '../../domain/provisioning/cluster.js';
import { reconciling } from '../../domain/resource/status.js';
import { obstacleOf } from '../convergence/obstacles.js';
import type { Pass } from '../convergence/pass.js';
import { steps } from './activities.js';
import { forAll } from './batches.js';

/** A host that cannot be reset does not hold up the deletion. It is not among `wiped`, and so stays retained. */
export async function removeWithKubeadm(pass: Pass, cluster: Cluster): Promise<{ wiped: string[] }> {
  const doomed = await steps.beginRetirement('Stop the backups, and read deletionPolicy', cluster);
  if (!doomed) return { wiped: [] };

  await pass.report(reconciling('Resetting', 'Wiping Kubernetes from the hosts.'));
  const wiped: string[] = [];
  const leftovers: string[] = [];
  await forAll(cluster.leaving, async (node) => {
    if (node.state === 'Unavailable') return void leftovers.push(`${node.name}: its host is gone.`);
    try {
      await steps.resetNode(`Reset ${node.name}`, doomed, node, true);
      wiped.push(node.record);
    } catch (error) {
      leftovers.push(obstacleOf(error).message);
    }
  });
  await steps.finishRetirement('Delete the kubeconfig Secret', doomed, leftovers);
  return { wiped };
}
