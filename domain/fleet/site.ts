import type { ClusterChange, ClusterValues, Maintenance } from '../provisioning/fleet-schema.js';
import { fleetSpecOf } from '../provisioning/fleet-spec.js';
import { EXPEDITE_ANNOTATION } from '../kubeadm/names.js';
import { isSuspended } from '../provisioning/plan-blocked.js';
import { rawSpecOf } from '../provisioning/raw-spec.js';
import type { Provisioning } from '../provisioning/schema.js';
import { keyOf } from '../resource/object.js';
import { conditionOf, stateOf } from '../resource/status.js';
import { clip } from '../resource/text.js';
import { isOpen } from './change.js';
import { HEALTHY, WORKLOAD_MISSING, type Health } from './health.js';
import { listValues } from './values.js';

/** A cluster as a Rollout sees it. */
export interface Site {
  key: string;
  namespace: string;
  rollout?: string;
  labels: Record<string, string>;
  maintenance?: Maintenance;
  health: Pick<Health, 'status' | 'reason' | 'message'> & { since: number };
  /** Why its workflow needs a person. */
  stall?: string;
  isSuspended: boolean;
  values?: ClusterValues;
  /** Only one that is not done. */
  change?: ClusterChange;
  /** The values of that change, and those of them that are no reverts. */
  wants: string[];
  wantsAnew: string[];
  isExpedited: boolean;
}

const known = new WeakMap<Provisioning, Site>();

export function siteOf(provisioning: Provisioning): Site {
  const site = known.get(provisioning) ?? readSite(provisioning);
  known.set(provisioning, site);
  return site;
}

/** The kubeadm clusters that name this Rollout, or none. */
export function sitesFor(rollout: string, provisionings: Provisioning[]): Site[] {
  return provisionings
    .filter((item) => rawSpecOf(item).kubeadm && !item.metadata.deletionTimestamp)
    .map(siteOf)
    .filter((site) => (site.rollout ?? rollout) === rollout);
}

function readSite(provisioning: Provisioning): Site {
  const { metadata, status: { kubeadm } = {} } = provisioning;
  const { rollout, maintenance } = fleetSpecOf(provisioning);
  const change = isOpen(kubeadm?.change) ? kubeadm.change : undefined;
  const { values = {}, reverts = [] } = change ?? {};
  const anew = Object.entries(values).filter(([path]) => !reverts.includes(path));
  return {
    key: keyOf(metadata),
    namespace: metadata.namespace ?? 'default',
    rollout: change?.rollout ?? rollout,
    labels: change?.labels ?? metadata.labels ?? {},
    maintenance,
    health: healthOf(provisioning),
    stall: stallOf(provisioning),
    isSuspended: isSuspended(provisioning),
    values: kubeadm?.change?.state === 'Installing' ? undefined : kubeadm?.values,
    change,
    wants: listValues(values),
    wantsAnew: listValues(Object.fromEntries(anew)),
    isExpedited: change !== undefined && metadata.annotations?.[EXPEDITE_ANNOTATION] === change.id,
  };
}

function healthOf(provisioning: Provisioning): Site['health'] {
  const {
    status = 'Unknown',
    reason = '',
    message = '',
    lastTransitionTime = '',
  } = conditionOf(provisioning, HEALTHY) ?? {};
  return { status, reason, message, since: Date.parse(lastTransitionTime) };
}

function stallOf(provisioning: Provisioning): string | undefined {
  const state = stateOf(provisioning);
  return state?.phase === 'Stalled' ? clip(`${state.reason}: ${state.message.split('\n')[0]}`, 200) : undefined;
}

/** It only takes back what may have broken it, and so needs neither health nor a window. */
export function isRescue({ wants, wantsAnew, health }: Site): boolean {
  return wants.length > 0 && wantsAnew.length === 0 && health.status === 'False' && health.reason !== WORKLOAD_MISSING;
}

/** Healthy, or lacking only workloads that its change may bring. */
export function isFit({ health, wants }: Site): boolean {
  const bringsWorkloads = wants.some((value) => /^(manifests|charts)\./.test(value));
  return health.status === 'True' || (health.reason === WORKLOAD_MISSING && bringsWorkloads);
}
