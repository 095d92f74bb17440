import { isProxyRefusal } from '../../features/proxy/logins.js';
import { isLoginRefusal } from '../../features/registries/hosts-files.js';
import { isMirrorRefusal } from '../../features/registries/mirrors.js';
import type { Component } from '../../node/items.js';
import { STATIC_PODS } from '../../node/paths.js';
import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import { nodeFault } from '../gate/faults.js';
import { crashingPod, podsReplacedBy, quote, type KeptChange } from '../gate/node-health.js';
import { refusal } from '../spec/refused-edits.js';
import type { FailedChange } from '../state/accepted.js';
import { digestsOn, type HashedSettings } from '../state/hashes.js';
import { COMPONENT_NAMES } from '../steps/settings.js';
import type { ClusterState } from './cluster-state.js';
import type { Draft } from './draft.js';
import { settingsChangedOn } from './node-changes.js';
import { mastersOf, nodesOf, type Joined } from './roster.js';

/** The failed changes that are not to be tried again: an edit of that component's settings, or a `retry`, ends one. */
export function standingFailures(clusterState: ClusterState): FailedChange[] {
  const { record, members, wanted, accepted, goal } = clusterState;
  const seen = members.flatMap((member) =>
    member.host.changes.flatMap((change): FailedChange[] => {
      const cause = change.state === 'failed' ? change.cause : lateFailure(member, change, clusterState);
      const { component, digest, request } = change;
      return cause === undefined ? [] : [{ component, digest, request, node: member.node.name, words: cause }];
    }),
  );
  return [...record.failures, ...seen]
    .filter((failure) => [wanted, accepted].some((settings) => isOf(settings, failure)))
    .filter(({ request }) => !goal.retry || goal.retry === request)
    .filter((failure, index, all) => all.findIndex((other) => isSame(other, failure)) === index);
}

/** Whether these settings are the ones that failed, on the node where they did. */
const isOf = (settings: HashedSettings, { node, component, digest }: FailedChange): boolean =>
  digestsOn(settings, node)[component] === digest;

const isSame = (a: Pick<KeptChange, 'component' | 'digest'>, b: typeof a): boolean =>
  a.component === b.component && a.digest === b.digest;

/** What a change has restarted may pass the gate, and die afterwards. */
function lateFailure(
  { node, host: { health } }: Joined,
  change: KeptChange,
  { record }: ClusterState,
): string | undefined {
  const wasWell = record.pending && !record.pending.knownFaults.includes(nodeFault(node.name));
  if (change.state !== 'passed' || change.replaced.length === 0 || !wasWell || !health) return undefined;
  const { kubelet } = health;
  if (change.component === 'kubelet' && !kubelet.running && kubelet.restarts > 0) return quote('The kubelet', kubelet);
  return crashingPod(health, podsReplacedBy(change, STATIC_PODS), change.keptAt);
}

export function failureOf(
  failures: FailedChange[],
  settings: HashedSettings,
  component?: Component,
): FailedChange | undefined {
  return failures.find((item) => isOf(settings, item) && (component ?? item.component) === item.component);
}

/**
 * Takes a failed or withdrawn change off every node that it has reached, the newest first. The failure is recorded
 * before that, so that no crash can make the cluster try it again.
 */
export function planUndo(
  draft: Draft,
  clusterState: ClusterState,
  failures: FailedChange[],
  chosen: HashedSettings,
): void {
  const { record, members, applied, observed, goal } = clusterState;
  const isPaused = !goal.allowed.has('continueChange') && !goal.allowed.has('startUnit') && failures.length === 0;
  if (
    failures.some(
      (failure) => !record.failures.some((other) => isSame(other, failure) && other.request === failure.request),
    )
  ) {
    draft.add('undo', {
      kind: 'recordSettings',
      nodes: nodesOf(mastersOf(members)),
      accepts: false,
      serial: record.serial + 1,
      failures,
    });
  }

  const hasFailed = (change: Pick<KeptChange, 'component' | 'digest'>): boolean =>
    failures.some((failure) => isSame(failure, change));
  const changes = members.flatMap(({ node, host }) => host.changes.map((change) => ({ node, ...change })));
  for (const change of changes.toSorted((a, b) => b.order - a.order)) {
    const { node, component, digest, state } = change;
    const stays = digest === digestsOn(chosen, node.name)[component] || (isPaused && state === 'passed');
    if (stays && state !== 'failed' && !hasFailed(change)) continue;
    // Its files are the cluster's now, and only the copies were left over.
    const isAccepted = state === 'passed' && digest === digestsOn(applied, node.name)[component] && !hasFailed(change);
    draft.add('undo', { kind: 'putBack', node, component, restores: !isAccepted });
  }

  const digest = observed.cluster?.kubeProxyChange;
  if (!digest) return;
  const isAccepted = digest === applied.digests.kubeProxy;
  const isWithdrawn = digest !== chosen.digests.kubeProxy && !isPaused;
  if (isAccepted || isWithdrawn || hasFailed({ component: 'kubeProxy', digest }))
    draft.add('undo', { kind: 'endKubeProxyChange', keeps: isAccepted });
}

export function rolledBack({ component, node, words: cause }: FailedChange, clusterState: ClusterState): Obstacle {
  if (isLoginRefusal(cause) || isProxyRefusal(cause)) {
    const remedy = 'The nodes keep their earlier logins. Correct the Secret. If it is right, run `metalflow retry`.';
    return refusal(isProxyRefusal(cause) ? 'ProxyLoginRefused' : 'RegistryLoginRefused', `${node}: ${cause} ${remedy}`);
  }
  if (isMirrorRefusal(cause)) return refusal('MirrorNotFound', `${node}: ${cause} No node has been given it.`);
  const settings = settingsChangedOn(node, { component, clusterState, chosen: clusterState.wanted });
  const change = settings.length ? listSome(settings, 10) : `the present settings of ${COMPONENT_NAMES[component]}`;
  return refusal(
    'ChangeRolledBack',
    `${node} did not come back with ${change}, so its earlier settings were put back. ` +
      `Correct or undo that edit. If it was not the cause, run \`metalflow retry\`.\n${cause}`,
  );
}
