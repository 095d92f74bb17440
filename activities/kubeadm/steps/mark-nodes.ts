import { markingPatch } from '../../../domain/kubeadm/marks.js';
import type { MarkedNode, Site } from '../../../domain/kubeadm/site.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { retryable } from '../../../domain/resource/problem.js';
import { redoOnConflict } from '../../../adapters/kubernetes/api-error.js';
import { withCluster } from '../cluster-access.js';
import type { Reach } from '../node-access.js';

export function markNodes(reach: Reach, site: Site, nodes: MarkedNode[]): Promise<void> {
  return withCluster(reach, site, async ({ cluster }) => {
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
