import type { ClusterChange, ClusterValues } from '../provisioning/fleet-schema.js';
import { digestOf } from '../resource/names.js';
import { timestamp } from '../resource/status.js';
import { differenceOf, hashOf, UNSET, type Values } from './values.js';

/** What a cluster's status says of its settings. */
export interface Tracked {
  values?: ClusterValues;
  change?: ClusterChange;
}

export interface ObservedValues {
  uid: string;
  wanted: Values;
  running: Values;
  /** The cluster is yet to be built. */
  isNew: boolean;
  /** It was taken back or restored, and so has a past. */
  isInherited?: boolean;
  /** It can run workloads. Until then, an edit may be what its install needs. */
  works?: boolean;
  rollout?: string;
  labels: Record<string, string>;
}

export function isOpen(change: ClusterChange | undefined): change is ClusterChange {
  return change !== undefined && change.state !== 'Done' && change.state !== 'Installing';
}

/** The status after a look at a cluster. A change keeps its name and its values until the spec moves on. */
export function trackChange(earlier: Tracked, seen: ObservedValues, now: number): Required<Tracked> {
  const since = timestamp(new Date(now));
  const { change: before } = earlier;
  const due = differenceOf(seen.running, seen.wanted);
  const target = hashOf(seen.wanted);
  const isInstalling = seen.isNew || staysInstalling(before, seen, due, target);
  const values = trackValues(isInstalling ? undefined : earlier.values, seen.running, before, since);
  // An old annotation must not expedite a change that comes a second time.
  const id = hashOf([seen.uid, target, before?.id ?? since]);
  if (isInstalling) {
    const change = before?.target === target ? before : { id, target, values: {}, since };
    return { values, change: { ...change, state: 'Installing' } };
  }

  const hasDue = Object.keys(due).length > 0;
  // A restore may take a cluster back behind a change that it had finished.
  const isCovered = isOpen(before) && Object.keys(due).every((path) => path in before.values);
  if (before?.target === target && (isCovered || !hasDue)) return { values, change: continued(before, seen, hasDue) };

  const reverts = Object.keys(due).filter((path) => path !== 'version' && values.previous?.[path] === due[path]);
  const change = { id, target, values: due, reverts: reverts.length ? reverts : undefined, since };
  const gate = gateOf(before, seen, isWaiting(before));
  return { values, change: hasDue ? { ...change, ...gate, state: 'Waiting' } : { ...change, state: 'Done' } };
}

function staysInstalling(
  before: ClusterChange | undefined,
  seen: ObservedValues,
  due: Values,
  target: string,
): boolean {
  if (before?.state !== 'Installing') return false;
  return !due.version && !seen.isInherited && !(seen.works && before.target !== target);
}

const isWaiting = (change: ClusterChange | undefined): boolean =>
  change?.state === 'Waiting' || change?.state === 'Paused';

/** A change that a Rollout has in hand stays with it, whatever the spec and the labels say by now. */
function gateOf(
  before: ClusterChange | undefined,
  seen: ObservedValues,
  isInHand: boolean,
): Pick<ClusterChange, 'rollout' | 'labels'> {
  const { rollout, labels } = isInHand && before?.rollout !== undefined ? before : seen;
  return { rollout, labels: rollout === undefined ? undefined : labels };
}

function continued(before: ClusterChange, seen: ObservedValues, hasDue: boolean): ClusterChange {
  if (!isOpen(before)) return before;
  return { ...before, ...gateOf(before, seen, true), state: !hasDue && isWaiting(before) ? 'Done' : before.state };
}

function trackValues(
  earlier: ClusterValues | undefined,
  running: Values,
  change: ClusterChange | undefined,
  since: string,
): ClusterValues {
  if (!earlier) return { running, since };
  if (digestOf(earlier.running) === digestOf(running)) return earlier;
  const previous = { ...earlier.previous };
  for (const [path, hash] of Object.entries(differenceOf(earlier.running, running))) {
    // What has been reverted, or lost in a restore, must not pass for a revert when it comes again.
    const isStep = change?.values[path] === hash && !change.reverts?.includes(path);
    if (isStep) previous[path] = earlier.running[path] ?? UNSET;
    else delete previous[path];
  }
  return { running, since, previous: Object.keys(previous).length ? previous : undefined };
}
