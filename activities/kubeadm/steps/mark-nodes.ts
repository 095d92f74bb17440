import { markingPatch } from '../../../domain/kubeadm/marks.js';
import type { MarkedNode, StepContext } from '../../../domain/kubeadm/step-context.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { retryable } from '../../../domain/resource/problem.js';
import { redoOnConflict } from '../../../adapters/kubernetes/api-error.js';
import { withCluster } from '../cluster-access.js';
import type { Clients } from '../node-access.js';

export function markNodes(clients: Clients, site: StepContext, nodes: MarkedNode[]): Promise<void> {
  return withCluster(clients, site, async ({ cluster }) => {
    for (const { name, marks } of nodes) {
      await redoOnConflict(async () => {
        const node = await cluster.get(NODES, { name });
        if (!node) throw retryable('NodesNotReady', `${name} has not registered with the cluster.`);
        const patch = markingPatch(node, marks);
        if (patch) await cluster.patch(NODES, { name }, patch);
      });
    }
  });
}
