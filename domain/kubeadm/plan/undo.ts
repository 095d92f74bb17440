import { STATIC_PODS } from '../../node/paths.js';
import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import { nodeFault } from '../gate/gate.js';
import { crashingPod, podsReplacedBy, quote, type Component, type KeptChange } from '../gate/node-health.js';
import { isLoginRefusal } from '../registries.js';
import { refusal } from '../spec/refused-edits.js';
import { changedPaths, type FailedChange } from '../state/accepted.js';
import { settingsByComponent } from '../state/hashes.js';
import { COMPONENT_NAMES } from '../steps/settings.js';
import type { ClusterState, HashedSettings } from './cluster-state.js';
import type { Draft } from './draft.js';
import { mastersOf, nodesOf, type Joined } from './roster.js';

/** The failed changes that are not to be tried again: an edit of that component's settings, or a `retry`, ends one. */
export function standingFailures(clusterState: ClusterState): FailedChange[] {
  const { record, members, wanted, accepted, goal } = clusterState;
  const seen = members.flatMap((member) =>
    member.host.changes.flatMap((change): FailedChange[] => {
      const words = change.state === 'failed' ? change.words : lateFailure(member, change, clusterState);
      const { component, digest, request } = change;
      return words === undefined ? [] : [{ component, digest, request, node: member.node.name, words }];
    }),
  );
  return [...record.failures, ...seen]
    .filter(({ component, digest }) => [wanted, accepted].some(({ digests }) => digests[component] === digest))
    .filter(({ request }) => !goal.retry || goal.retry === request)
    .filter((failure, index, all) => all.findIndex((other) => isSame(other, failure)) === index);
}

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
  { digests }: HashedSettings,
  component?: Component,
): FailedChange | undefined {
  return failures.find(
    (item) => digests[item.component] === item.digest && (component ?? item.component) === item.component,
  );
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
  const isPaused = goal.isPaused && goal.isWindowClosed && failures.length === 0;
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
    const stays = digest === chosen.digests[component] || (isPaused && state === 'passed');
    if (stays && state !== 'failed' && !hasFailed(change)) continue;
    // Its files are the cluster's now, and only the copies were left over.
    const isAccepted = state === 'passed' && digest === applied[component] && !hasFailed(change);
    draft.add('undo', { kind: 'putBack', node, component, restores: !isAccepted });
  }

  const digest = observed.cluster?.kubeProxyChange;
  const isAccepted = digest === applied.kubeProxy;
  const isWithdrawn = digest !== chosen.digests.kubeProxy && !isPaused;
  if (digest && (isAccepted || isWithdrawn || hasFailed({ component: 'kubeProxy', digest }))) {
    draft.add('undo', { kind: 'endKubeProxyChange', keeps: isAccepted });
  }
}

/** The paths of the settings in which a component is to change. */
export function settingsChanged(component: Component, { accepted }: ClusterState, chosen: HashedSettings): string[] {
  return changedPaths(
    settingsByComponent(accepted.settings)[component],
    settingsByComponent(chosen.settings)[component],
  );
}

export function rolledBack({ component, node, words }: FailedChange, clusterState: ClusterState): Obstacle {
  if (isLoginRefusal(words)) {
    const remedy = 'The nodes keep their earlier logins. Correct the Secret. If it is right, run `metalflow retry`.';
    return refusal('RegistryLoginRefused', `${node}: ${words} ${remedy}`);
  }
  const settings = settingsChanged(component, clusterState, clusterState.wanted);
  const change = settings.length ? listSome(settings, 10) : `the present settings of ${COMPONENT_NAMES[component]}`;
  return refusal(
    'ChangeRolledBack',
    `${node} did not come back with ${change}, so its earlier settings were put back, and the cluster keeps running ` +
      `on them. Correct or undo that edit. If it was not the cause, run \`metalflow retry\`.\n${words}`,
  );
}
