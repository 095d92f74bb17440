import type { DaemonSet, Pod } from '../resource/builtin.js';
import type { KubeObject } from '../resource/object.js';
import { isObserved } from './builders.js';
import { isClaimedBy } from './host-claim.js';
import type { ValidVino } from './validation.js';

const GATHERING_MS = 10_000;

export function selects(matchLabels: Record<string, string> | undefined, { metadata }: KubeObject): boolean {
  return (
    matchLabels !== undefined && Object.entries(matchLabels).every(([key, value]) => metadata.labels?.[key] === value)
  );
}

export interface Membership {
  /** A host stays while its Node is there and selected, with or without a pod. */
  members: string[];
  newcomers: string[];
  /** Pods that have no node yet. */
  unscheduled: number;
  /**
   * How much longer newcomers should wait for the other pods to be scheduled. Hosts that join together take addresses
   * in order of name, and their builders read the right number of hosts. A pod that is stuck costs no more than this.
   */
  gatherMs: number;
}

export function membershipOf(
  vino: ValidVino,
  cluster: { nodes: readonly KubeObject[]; pods: ReadonlyMap<string, Pod>; daemonSet?: DaemonSet },
  now: Date,
): Membership {
  const { nodes, pods, daemonSet } = cluster;
  const selected = nodes.filter((node) => selects(vino.spec.nodeSelector?.matchLabels, node));
  const names = (some: KubeObject[]): string[] => some.map(({ metadata }) => metadata.name).sort();
  const members = names(selected.filter((node) => isClaimedBy(vino, node)));
  const newcomers = names(selected).filter((name) => pods.has(name) && !members.includes(name));

  // The DaemonSet knows of taints, which keep it off some selected nodes, but its status may lag.
  const expected =
    daemonSet && isObserved(daemonSet) ? (daemonSet.status?.desiredNumberScheduled ?? 0) : selected.length;
  const present = members.length + newcomers.length;
  const unscheduled = Math.max(Math.min(expected, selected.length) - present, 0);
  const waited = Math.max(0, ...newcomers.map((name) => Math.abs(now.getTime() - scheduledAt(pods.get(name)))));
  const gathers = newcomers.length > 0 && unscheduled > 0;
  return { members, newcomers, unscheduled, gatherMs: gathers ? Math.max(GATHERING_MS - waited, 0) : 0 };
}

function scheduledAt(pod: Pod | undefined): number {
  const scheduled = pod?.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return Date.parse(scheduled?.lastTransitionTime ?? pod?.metadata.creationTimestamp ?? '') || 0;
}
