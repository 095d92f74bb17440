import type { Obstacle } from '../../resource/problem.js';
import { RENEW_AHEAD_MS, RENEW_AT_ONCE_MS } from '../state/observed.js';
import { refuseMasterRestart } from '../gate/gate.js';
import { driftOf, type RepairExtent } from '../preparation.js';
import { hasQuorum } from '../gate/quorum.js';
import type { Step } from '../steps/index.js';
import { isAsAdopted } from './adoption.js';
import type { Draft } from './draft.js';
import { mastersOf, nodesOf, workersOf, type Joined } from './roster.js';
import type { HashedSettings, ClusterState } from './cluster-state.js';

/** Certificates run out whatever else is wrong. Gives the reason why a renewal waits, if one does. */
export function planRenewals(draft: Draft, { goal, members, observed }: ClusterState): Obstacle | undefined {
  const masters = mastersOf(members);
  let wait: Obstacle | undefined;
  for (const { node, membership } of masters) {
    const left = (membership.certificatesEndAt ?? Infinity) - observed.now;
    if (left > RENEW_AHEAD_MS) continue;
    const isUrgent = left <= RENEW_AT_ONCE_MS || !hasQuorum(draft.etcd);
    if (goal.isWindowClosed && !isUrgent) continue;
    const objection = isUrgent ? undefined : refuseMasterRestart(draft.etcd, node.name);
    if (objection) {
      const message = `${objection.message} Its certificates are renewed all the same 7 days before they end.`;
      wait ??= { ...objection, message };
    } else
      draft.add('renew', {
        kind: 'renewCertificates',
        node,
        alone: masters.length === 1,
        isRecovery: isUrgent || !observed.cluster,
      });
  }
  return wait;
}

/** A host that is on its way to other settings is meant to differ. */
export function hostRepair(members: Joined[], chosen: HashedSettings, extent: RepairExtent): Step<'repairHost'> {
  const drifted = members
    .filter(({ host }) => host.preparation === chosen.digests.host)
    .filter(({ host }) => !host.changes.some(({ component }) => component === 'host'))
    .map((member) => ({ ...member, drift: member.host.live ? driftOf(member.host.live, chosen, extent) : [] }))
    .filter(({ drift }) => drift.length > 0);
  return {
    kind: 'repairHost',
    nodes: nodesOf(drifted),
    drift: [...new Set(drifted.flatMap(({ drift }) => drift))],
    extent,
  };
}

export function planRepairs(draft: Draft, { members, observed, accepted }: ClusterState): void {
  if (isAsAdopted({ members })) return;
  draft.add('repair', hostRepair(mastersOf(members), accepted, 'urgent'));
  const last = members.findLast(({ host }) => host.brokenManifests?.length)?.node;
  for (const { node, host } of mastersOf(members)) {
    const waits = observed.cluster !== undefined || node === last;
    if (host.brokenManifests?.length)
      draft.add('repair', { kind: 'rewriteManifests', node, pods: host.brokenManifests, waits });
    else if (observed.cluster?.nodes.has(node.name) === false) draft.add('repair', { kind: 'registerAgain', node });
  }
  // A worker that cannot be mended must not keep the API down.
  if (observed.cluster) draft.add('repair', hostRepair(workersOf(members), accepted, 'urgent'));
}
