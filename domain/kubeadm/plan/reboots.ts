import { rebootPolicyOf } from '../../features/patching/index.js';
import { STATIC_PODS } from '../../node/paths.js';
import type { Obstacle } from '../../resource/problem.js';
import { timestamp } from '../../resource/status.js';
import { describeFault, etcdFault } from '../gate/faults.js';
import { refuseWorseHealth } from '../gate/gate.js';
import { quote } from '../gate/node-health.js';
import type { NodeRef } from '../state/observed.js';
import type { Step } from '../steps/index.js';
import { faultsOf, isWell, type ClusterState } from './cluster-state.js';
import type { Draft } from './draft.js';
import { whyUnwell } from './outages.js';
import type { Joined } from './roster.js';

const RECHECK_MS = { least: 10_000, most: 240_000 };

/** What a node needs that has its updates and is not through yet: a step, or a person. */
function nextFor(node: NodeRef, clusterState: ClusterState): Step<'finishPatch'> | Obstacle | undefined {
  const { goal, observed, members } = clusterState;
  const host = observed.hosts.get(node.record);
  const open = host?.patches?.open;
  const member = members.find((each) => each.node.record === node.record);
  if (open?.stage === 'checking') {
    const isForgiven = !member || open.retry !== (goal.retry ?? '');
    const worse = isForgiven ? undefined : refuseWorseHealth(faultsOf(clusterState), open.knownFaults);
    return worse ?? { kind: 'finishPatch', node };
  }
  const askedAt = host ? open?.askedAt : goal.rebooting?.get(node.record);
  return askedAt === undefined ? undefined : nextAfterReboot(node, askedAt, member, clusterState);
}

function nextAfterReboot(
  node: NodeRef,
  askedAt: number,
  member: Joined | undefined,
  clusterState: ClusterState,
): Step<'finishPatch'> | Obstacle {
  const { goal, observed } = clusterState;
  const host = observed.hosts.get(node.record);
  const isSameBoot = host !== undefined && host.system.boot?.id === host.patches?.open?.bootId;
  // A worker died between noting the reboot and asking for it.
  if (isSameBoot && !host.system.boot?.isEnding) return { kind: 'finishPatch', node };
  const overdueMs = observed.now - askedAt - rebootPolicyOf(goal.settings).rebootTimeout;
  const isBack =
    host && !isSameBoot && (!member || (isWell(member, clusterState) && !whyMasterIsDown(member, clusterState)));
  if (isBack || overdueMs < 0) return { kind: 'finishPatch', node, askedAt };

  const fault = member && (whyMasterIsDown(member, clusterState) ?? whyUnwell(member, clusterState));
  const cause = isSameBoot ? 'It has not gone down.' : (fault ?? observed.unreachable.get(node.record)?.message);
  return didNotReturn(node, askedAt, overdueMs, cause);
}

function didNotReturn(node: NodeRef, askedAt: number, overdueMs: number, cause = ''): Obstacle {
  return {
    remedy: 'stall',
    reason: 'NodeDidNotReturn',
    message:
      `${node.name} was asked to reboot at ${timestamp(new Date(askedAt))}, and is not back. No other node is patched or ` +
      `rebooted meanwhile. Bring it up and the work goes on by itself, or remove it from the spec.\n${cause}`,
    recheckMs: Math.min(Math.max(overdueMs / 4, RECHECK_MS.least), RECHECK_MS.most),
  };
}

function whyMasterIsDown({ node, host: { health } }: Joined, { observed }: ClusterState): string | undefined {
  if (!node.controlPlane || !health?.kubelet.running) return undefined;
  const name = STATIC_PODS.find((pod) => !health.pods[pod]?.running);
  const pod = name && health.pods[name];
  if (name) return pod ? quote(name, pod) : `No ${name} has started.`;
  return observed.etcd
    ?.filter((member) => member.name === node.name && !member.healthy)
    .map(etcdFault)
    .map(describeFault)[0];
}

/** Goes before all other work, so that no second node is disturbed while one is away. True if there is such a node. */
export function planReturns(draft: Draft, clusterState: ClusterState): boolean {
  for (const next of clusterState.goal.nodes.map((node) => nextFor(node, clusterState)))
    if (next && 'kind' in next) draft.add('repair', next);
  return !draft.isEmpty;
}

/** Why a patch cannot get past one of these nodes. */
export function whyPatchIsStuck(clusterState: ClusterState, nodes = clusterState.goal.nodes): Obstacle | undefined {
  return nodes.map((node) => nextFor(node, clusterState)).find((next) => next !== undefined && 'remedy' in next);
}
