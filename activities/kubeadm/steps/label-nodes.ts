import { redoOnConflict } from '../../../adapters/kubernetes/api-error.js';
import { markingPatch } from '../../../domain/kubeadm/spec/labels-and-taints.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { retryable } from '../../../domain/resource/problem.js';
import { withCluster } from '../cluster-access.js';
import type { StepScope } from '../step-scope.js';

export function markNodes(scope: StepScope, names: string[]): Promise<void> {
  return withCluster(scope, async ({ cluster }) => {
    for (const name of names) {
      await redoOnConflict(async () => {
        const [node, marks] = [await cluster.get(NODES, { name }), scope.marks.get(name)];
        if (!node) throw retryable('NodesNotReady', `${name} has not registered with the cluster.`);
        const patch = marks && markingPatch(node, marks);
        if (patch) await cluster.patch(NODES, { name }, patch);
      });
    }
  });
}
