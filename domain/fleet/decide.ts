import { clusterStateOf, type ClusterState } from '../kubeadm/plan/cluster-state.js';
import { isDue } from '../kubeadm/plan/node-tasks.js';
import { hasWithdrawnChange } from '../kubeadm/plan/units.js';
import { allowing, type Goal } from '../kubeadm/state/goal.js';
import type { Obstacle } from '../resource/problem.js';
import type { Tracked } from './change.js';
import type { Health } from './health.js';
import type { Hold } from './hold.js';
import { holdIn, isPermitted, planFor } from './rollout-status.js';
import type { Rollout } from './rollout.js';
import type { Site } from './site.js';
import type { Tracking } from './track.js';
import { describeValues, includesValue } from './values.js';
import { windowAt } from './windows.js';

/** What a cluster's Rollout says. `sites` may be left out if the cluster has its permit. */
export interface Permit {
  rollout?: Rollout;
  sites: Site[];
  isolateNamespaces?: boolean;
}

export interface Gating {
  /** The cluster with its change, in the state that this look has brought it to. */
  site: Site;
  tracked: Tracked;
  health?: Health;
  hold?: Hold;
  /** The change is at work, or may start now. */
  goes: boolean;
  hasDue: boolean;
  /** Work is left for the next window, whatever becomes of the change. */
  awaitsWindow: boolean;
  /** Set for a cluster that has windows. */
  windowEndsAt?: number;
}

/** What the cluster is to work towards now, and what it may do for that. The worker and `plan` both decide by this. */
export function decideGoal(tracking: Tracking, permit?: Permit): { clusterState: ClusterState; gating: Gating } {
  const { look, site, tracked, health, hasDue } = tracking;
  const { observed } = look;
  const window = windowAt(site.isExpedited ? undefined : site.maintenance, observed.now);
  const { goes, hold } = askRollout(tracking, permit);
  const isPaused = !goes && site.change?.state === 'Paused';
  const isHeld = !goes && !isPaused && site.change !== undefined;

  const inWindow = allowing(
    { ...look.goal, refusal: look.goal.refusal ?? refuseHalted(tracking, permit) },
    { startUnit: window.isOpen },
  );
  const unpaused = isHeld
    ? clusterStateOf(withoutChange(inWindow, tracking), observed)
    : { ...tracking.clusterState, goal: inWindow };
  // To put a withdrawn change back restarts its nodes again, which a healthy cluster does only in a window.
  const defersUndo = !window.isOpen && health?.status === 'True' && hasWithdrawnChange(unpaused);
  const goal = allowing(unpaused.goal, { continueChange: goes || !(isPaused || defersUndo) });

  const change = site.change && { ...site.change, ...(goes && unpaused.recordHolder && { state: 'Running' as const }) };
  return {
    clusterState: { ...unpaused, goal },
    gating: {
      ...{ health, hold, goes, hasDue },
      site: { ...site, change },
      tracked: { ...tracked, change: change ?? tracked.change },
      ...windowOutlook(window, unpaused, defersUndo),
    },
  };
}

function windowOutlook(
  { isOpen, until }: ReturnType<typeof windowAt>,
  { members, wanted, observed }: ClusterState,
  defersUndo: boolean,
): Pick<Gating, 'awaitsWindow' | 'windowEndsAt'> {
  return {
    awaitsWindow: !isOpen && (defersUndo || members.some((member) => isDue(member, wanted))),
    windowEndsAt: until === Infinity ? undefined : isOpen ? until : observed.now,
  };
}

/** With no permit and no hold, the Rollout is about to grant one. */
function askRollout(
  { site, needsPermit, windowHold, look }: Tracking,
  permit?: Permit,
): { goes: boolean; hold?: Hold } {
  if (!site.change) return { goes: false };
  if (site.rollout === undefined || !needsPermit || isPermitted(permit?.rollout, site))
    return { goes: !windowHold, hold: windowHold };
  const sites = [...(permit?.sites ?? []).filter(({ key }) => key !== site.key), site];
  const plan = planFor(site.rollout, permit?.rollout, { ...permit, sites, now: look.observed.now });
  return { goes: false, hold: holdIn(plan, site) ?? windowHold };
}

/** The cluster keeps its accepted settings. Passwords are never held, since the old ones are about to stop working. */
function withoutChange(goal: Goal, { look, clusterState }: Tracking): Goal {
  if (clusterState.recordHolder) return allowing({ ...goal, refreshed: look.refreshed }, { applySpec: false });
  // With every master lost, a restore must not bring the held versions.
  return { ...goal, settings: { ...goal.settings, version: clusterState.accepted.version, containerd: undefined } };
}

/** A new cluster is not installed with a value that has failed elsewhere. */
function refuseHalted({ site, tracked, wanted, look }: Tracking, permit?: Permit): Obstacle | undefined {
  const { rollout: name } = site;
  if (name === undefined || !permit || !wanted || tracked.change?.state !== 'Installing') return undefined;
  const plan = planFor(name, permit.rollout, { ...permit, now: look.observed.now });
  const halted = 'halted' in plan ? [...plan.halted].filter((value) => includesValue(wanted, value)) : [];
  if (halted.length === 0) return undefined;
  const message = `The install waits, since the Rollout ${name} has halted ${describeValues(halted)}. Revert that, or run \`metalflow retry rollout/${name}\`.`;
  return { remedy: 'wait', reason: 'Halted', message };
}
