import { holdChange } from '../../activities/kubeadm/look/hold-change.js';
import type { Survey } from '../../activities/kubeadm/look/survey.js';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { describeValues } from '../../domain/fleet/values.js';
import { sitesFor } from '../../domain/fleet/site.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';

/** A thousand clusters are planned against one list of the others. */
const lists = new WeakMap<KubeApi, Promise<Provisioning[]>>();

/**
 * Why the cluster's change would wait, by the fleet as it is now. It then takes the change out of the survey's goal.
 * Values from Secrets count as untried, since only the workers have their key.
 */
export async function previewHold(
  api: KubeApi,
  provisioning: Provisioning,
  found: Survey,
): Promise<{ reason: string; message: string } | undefined> {
  const sitesOf = async (rollout: string): Promise<ReturnType<typeof sitesFor>> => {
    const list = lists.get(api) ?? api.list(PROVISIONINGS);
    lists.set(api, list);
    return sitesFor(rollout, await list);
  };
  const goal = structuredClone(found.goal);
  try {
    const fleet = { sitesOf, readKey: () => Promise.resolve('') };
    const { site, hold } = await holdChange({ api, fleet }, provisioning, { ...found, goal });
    if (hold ?? goal.refusal) Object.assign(found.goal, goal);
    if (!hold) return undefined;
    // The other files of the same commit are not applied yet, so no earlier wave is seen to want the change.
    const words =
      hold.reason === 'Untried' ? 'for the earlier waves, or for an approval if none of them takes it' : hold.words;
    const reason = hold.reason === 'Untried' ? 'WaitingForWave' : hold.reason;
    return { reason, message: `The change (${describeValues(site.wants)}) would wait ${words}.` };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return { reason: 'WaitingForWave', message: 'The change would wait for its Rollout, which you may not read.' };
  }
}
