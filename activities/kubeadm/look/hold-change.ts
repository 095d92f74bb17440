import { isOpen, trackChange, type ObservedValues, type Tracked } from '../../../domain/fleet/change.js';
import { HEALTHY, healthOf, SILENCE, type Health } from '../../../domain/fleet/health.js';
import { windowHold, type Hold } from '../../../domain/fleet/hold.js';
import { holdIn, isPermitted, planFor } from '../../../domain/fleet/rollout-status.js';
import { siteOf, type Site } from '../../../domain/fleet/site.js';
import { describeValues, differenceOf, includesValue, type Values } from '../../../domain/fleet/values.js';
import { windowAt } from '../../../domain/fleet/windows.js';
import { observe } from '../../../domain/kubeadm/status/observations.js';
import { isDue } from '../../../domain/kubeadm/plan/node-tasks.js';
import { clusterStateOf, type ClusterState } from '../../../domain/kubeadm/plan/cluster-state.js';
import { hasWithdrawnChange, isUnitUnderWay } from '../../../domain/kubeadm/plan/units.js';
import { expectsNetwork } from '../../../domain/kubeadm/settings.js';
import { fleetSpecOf } from '../../../domain/provisioning/fleet-spec.js';
import type { Provisioning } from '../../../domain/provisioning/schema.js';
import { ROLLOUTS } from '../../../domain/fleet/rollout.js';
import { withCondition } from '../../../domain/resource/status.js';
import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import type { KubeadmContext } from '../context.js';
import { unlessFailing } from '../node-access.js';
import { onlyRegistries, readSpecContents } from '../node-contents.js';
import { acceptedProxyOf, readValues } from './read-values.js';
import type { Survey } from './survey.js';

type Fleet = Pick<KubeadmContext, 'api' | 'fleet'>;

export interface Gating {
  /** The cluster with its change, in the state that this look has brought it to. */
  site: Site;
  tracked: Tracked;
  health?: Health;
  hold?: Hold;
  /** The change is at work, or may start now. */
  goes: boolean;
  /** The cluster does not run every value of its spec. */
  hasDue: boolean;
  /** Work is left for the next window, whatever becomes of the change. */
  awaitsWindow: boolean;
  /** Set for a cluster that has windows. */
  windowEndsAt?: number;
}

/** Finds the cluster's change, and whether it may go. If not, it sets the survey's goal so that the planner leaves it out. */
export async function holdChange({ api, fleet }: Fleet, provisioning: Provisioning, found: Survey): Promise<Gating> {
  const { goal, observed } = found;
  const { metadata, status = {} } = provisioning;
  const spec = fleetSpecOf(provisioning);
  const clusterState = clusterStateOf(goal, observed);
  const kubeadm = observe(status.kubeadm ?? {}, clusterState);
  const health = observed.identity ? healthIn(clusterState) : undefined;
  // What a refused spec refers to may be unread, so its values are unknown.
  const values = goal.refusal ? undefined : await readValues(found, clusterState, kubeadm, fleet.readKey);
  const origin = originOf(found, clusterState, metadata.uid);
  const running = origin.isNew ? {} : values?.running;
  const seen = { ...origin, uid: metadata.uid ?? '', rollout: spec.rollout, labels: metadata.labels ?? {} };
  const tracked: Tracked =
    values && running
      ? trackChange(kubeadm, { ...seen, wanted: values.wanted, running }, observed.now)
      : { values: kubeadm.values, change: kubeadm.change };
  const { conditions = [] } = status;
  const site = siteOf({
    ...provisioning,
    status: {
      kubeadm: tracked,
      conditions: health ? withCondition(conditions, { type: HEALTHY, ...health }, new Date(observed.now)) : conditions,
    },
  });
  const window = windowAt(site.isExpedited ? undefined : spec.maintenance, observed.now);
  goal.isWindowClosed = !window.isOpen;
  if (values && tracked.change?.state === 'Installing') await refuseHalted({ api, fleet }, site, values.wanted, found);
  const { change } = site;
  // Asked once the goal is settled, since that decides what would be put back.
  const defersUndo = (): boolean =>
    !window.isOpen && health?.status === 'True' && hasWithdrawnChange(clusterStateOf(goal, observed));
  const awaitsWindow = (): boolean => {
    if (window.isOpen) return false;
    const { members, wanted } = clusterStateOf(goal, observed);
    return defersUndo() || members.some((member) => isDue(member, wanted));
  };
  const windowEndsAt = window.until === Infinity ? undefined : window.isOpen ? window.until : observed.now;
  const hasDue = !values?.running || Object.keys(differenceOf(values.running, values.wanted)).length > 0;
  if (!change) {
    goal.isPaused = defersUndo();
    return { site, tracked, health, goes: false, hasDue, awaitsWindow: awaitsWindow(), windowEndsAt };
  }

  const isFinishing = change.state !== 'Waiting' && (!hasDue || isUnitUnderWay(clusterState));
  const outside = site.isExpedited || isFinishing ? undefined : windowHold(site, observed.now);
  const state = outside && change.state === 'Running' ? 'Paused' : change.state;
  const waiting = { ...site, change: { ...change, state } };
  const needsPermit = state !== 'Running' && !site.isExpedited && !isFinishing;
  const { isGranted, hold = outside } = await askRollout({ api, fleet }, waiting, needsPermit, observed.now);
  const goes = isGranted && !outside;
  if (!goes && state !== 'Paused') {
    if (clusterState.recordHolder) await keepAccepted(api, site, clusterState);
    // With every master lost, a restore must not bring the held versions.
    else Object.assign(goal.settings, { version: clusterState.accepted.version, containerd: undefined });
  }
  goal.isPaused = !goes && (state === 'Paused' || defersUndo());

  const next = { ...change, state: goes && clusterState.recordHolder ? 'Running' : state } as const;
  return {
    site: { ...site, change: next },
    tracked: { ...tracked, change: next },
    health,
    hold: goes ? undefined : hold,
    goes,
    hasDue,
    awaitsWindow: awaitsWindow(),
    windowEndsAt,
  };
}

function originOf(
  { goal, observed, seen }: Survey,
  { accepted }: ClusterState,
  uid: string | undefined,
): Pick<ObservedValues, 'isNew' | 'isInherited' | 'works'> {
  const masters = seen.filter(({ report }) => report.member?.controlPlane);
  return {
    isNew: !observed.identity && !goal.settings.adopt,
    isInherited: masters.some(({ report }) => report.owner?.uid !== uid || report.restored !== undefined),
    works: observed.cluster !== undefined && (observed.cluster.dnsReady || !expectsNetwork(accepted.settings)),
  };
}

function healthIn({ goal, observed, accepted }: ClusterState): Health {
  const answers = goal.nodes.some(({ controlPlane, record }) => controlPlane && observed.hosts.has(record));
  return answers ? healthOf(observed, expectsNetwork(accepted.settings)) : SILENCE;
}

/** With no permit and no hold, the Rollout is about to grant one. */
async function askRollout(
  { api, fleet }: Fleet,
  site: Site,
  needsPermit: boolean,
  now: number,
): Promise<{ isGranted: boolean; hold?: Hold }> {
  const { rollout: name } = site;
  if (name === undefined || !needsPermit) return { isGranted: true };
  const rollout = await api.get(ROLLOUTS, { name });
  if (isPermitted(rollout, site)) return { isGranted: true };
  const sites = [...(await fleet.sitesOf(name)).filter(({ key }) => key !== site.key), site];
  const plan = planFor(name, rollout, { sites, isolateNamespaces: fleet.isolateNamespaces, now });
  return { isGranted: false, hold: holdIn(plan, site) };
}

/** Passwords are never held, since the old ones are about to stop working. */
async function keepAccepted(api: KubeApi, { namespace }: Site, clusterState: ClusterState): Promise<void> {
  const { goal, accepted } = clusterState;
  const logins = (await unlessFailing(readSpecContents(api, namespace, onlyRegistries(accepted.settings))))?.hashes
    .logins;
  const [before, now] = [acceptedProxyOf(clusterState), goal.settings.proxyState];
  const proxyState = before?.digest === now?.digest ? now : before;
  goal.inputs.proxy = proxyState?.version;
  goal.keeps = { proxyState, ...(logins && { logins }) };
}

async function refuseHalted(
  { api, fleet }: Fleet,
  { rollout: name }: Site,
  wanted: Values,
  { goal, observed }: Survey,
): Promise<void> {
  if (name === undefined) return;
  const sites = await fleet.sitesOf(name);
  const plan = planFor(name, await api.get(ROLLOUTS, { name }), { ...fleet, sites, now: observed.now });
  const halted = 'halted' in plan ? [...plan.halted].filter((value) => includesValue(wanted, value)) : [];
  if (halted.length === 0) return;
  const message = `The install waits, since the Rollout ${name} has halted ${describeValues(halted)}. Revert that, or run \`metalflow retry rollout/${name}\`.`;
  goal.refusal = { remedy: 'wait', reason: 'Halted', message };
}

/** Whether a Rollout has let a cluster go that rests on a hold. */
export async function hasNewPermit(api: KubeApi, provisioning: Provisioning): Promise<boolean> {
  const site = siteOf(provisioning);
  if (!site.rollout || !isOpen(site.change) || site.change.state === 'Running') return false;
  return isPermitted(await api.get(ROLLOUTS, { name: site.rollout }), site);
}
