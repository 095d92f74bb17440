import { podsReplacedBy } from '../../../domain/kubeadm/gate/node-health.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import type { Component } from '../../../domain/node/items.js';
import { STATIC_PODS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import { unlessFailing, withMember } from '../node-access.js';
import type { StepScope } from '../step-scope.js';

/** Takes a change off a node, over SSH alone. Unless it `restores` the kept files, it only drops them. */
export function putBack(scope: StepScope, node: ClusterNode, component: Component, restores: boolean): Promise<void> {
  return withMember(scope, node, async (member) => {
    const { host, report } = member;
    const change = report.changes.find((item) => item.component === component);
    if (!change) return;
    if (restores && component !== 'kubeProxy') {
      const restartedPods = podsReplacedBy(change, STATIC_PODS);
      const since = change.replaced.length ? (await host.node.health()).now : 0;
      await yieldVirtualIp(scope, member, restartedPods);
      await host.changes.putBack(component);
      // The next master waits for this one. But a node that stays down must not keep the change on the others.
      const hasRestarted = change.replaced.length > 0 || change.state !== 'passed';
      if (hasRestarted && (isMaster(node) || scope.via))
        await unlessFailing(nodeComesBack(scope, member, { since, restartedPods })());
    }
    await host.changes.forget(component);
  });
}
