import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { cordon, drainStartedAt } from '../../drain/cordon.js';
import { drainNode } from '../../drain/drain.js';
import { withCluster } from '../cluster-access.js';
import { admit } from '../gate/admit.js';
import type { StepScope } from '../step-scope.js';

export interface DrainRound {
  drained: boolean;
  /** An eviction was refused, or pods linger, though the drain began longer ago than `drainTimeout`. */
  overdue: boolean;
  message: string;
}

/** One round of a drain. The gate admits the node before the first. */
export function drainMember(scope: StepScope, node: ClusterNode): Promise<DrainRound> {
  return withCluster(scope, async ({ cluster }) => {
    const before = await cluster.get(NODES, { name: node.name });
    if (before && !drainStartedAt(before)) await admit(scope, node);
    const { drained, message } = await drainNode(cluster, node.name);
    const cordoned = drained ? undefined : await cordon(cluster, node.name);
    return {
      drained,
      message,
      overdue: !!cordoned && Date.now() - drainStartedAt(cordoned) > scope.settings.drainTimeout,
    };
  });
}
