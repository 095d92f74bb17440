import { isRepairedAtOnce, type RepairExtent } from '../../../domain/node/repair.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { withMember } from '../node-access.js';
import { applyItems, assertEffective, type Picks } from '../node/apply.js';
import { targetOf } from '../node/target.js';
import type { StepScope } from '../step-scope.js';

/** Sets again what differs and needs no restart, and looks whether that took effect. */
export function repairHost(scope: StepScope, node: ClusterNode, extent: RepairExtent): Promise<void> {
  return withMember(scope, node, async (member) => {
    const picks: Picks = (_item, repair) => repair !== 'inherited' && isRepairedAtOnce({ repair }, extent);
    assertEffective(member.host, await applyItems(await targetOf(scope, member), { picks }));
  });
}
