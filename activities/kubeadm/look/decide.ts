import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import { isOpen } from '../../../domain/fleet/change.js';
import { hasSecretValues, type Look } from '../../../domain/fleet/cluster-values.js';
import { decideGoal } from '../../../domain/fleet/decide.js';
import { isPermitted } from '../../../domain/fleet/rollout-status.js';
import { ROLLOUTS } from '../../../domain/fleet/rollout.js';
import { siteOf } from '../../../domain/fleet/site.js';
import { rolloutToAsk, trackCluster } from '../../../domain/fleet/track.js';
import { keyedHash } from '../../../domain/fleet/values.js';
import { clusterStateOf } from '../../../domain/kubeadm/plan/cluster-state.js';
import type { Provisioning } from '../../../domain/provisioning/schema.js';
import type { KubeadmContext } from '../context.js';

type Fleet = Pick<KubeadmContext, 'api' | 'fleet'>;

/** Reads the key and the Rollout, where the decision needs them. */
export async function decide({ api, fleet }: Fleet, look: Look): Promise<ReturnType<typeof decideGoal>> {
  const clusterState = clusterStateOf(look.goal, look.observed);
  const key = !look.goal.refusal && hasSecretValues(look, clusterState) ? await fleet.readKey() : '';
  const tracking = trackCluster(look, clusterState, keyedHash(key));
  const name = rolloutToAsk(tracking);
  if (name === undefined) return decideGoal(tracking);
  const rollout = await api.get(ROLLOUTS, { name });
  const sites = tracking.site.change && isPermitted(rollout, tracking.site) ? [] : await fleet.sitesOf(name);
  return decideGoal(tracking, { rollout, sites, isolateNamespaces: fleet.isolateNamespaces });
}

/** Whether a Rollout has let a cluster go that rests on a hold. */
export async function hasNewPermit(api: KubeApi, provisioning: Provisioning): Promise<boolean> {
  const site = siteOf(provisioning);
  if (!site.rollout || !isOpen(site.change) || site.change.state === 'Running') return false;
  return isPermitted(await api.get(ROLLOUTS, { name: site.rollout }), site);
}
