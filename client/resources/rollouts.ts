import { planFor } from '../../domain/fleet/rollout-status.js';
import { APPROVE_ANNOTATION, ROLLOUTS, type Rollout } from '../../domain/fleet/rollout.js';
import { siteOf, sitesFor } from '../../domain/fleet/site.js';
import { describeValue, describeValues } from '../../domain/fleet/values.js';
import { EXPEDITE_ANNOTATION } from '../../domain/kubeadm/names.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { ISOLATION_ANNOTATION } from '../../domain/resource/installation.js';
import type { ResourceRef } from '../../domain/resource/object.js';
import { ask } from './requests.js';
import type { Session } from './session.js';
import { findLeaderLease } from './snapshot.js';
import { findOne, findProvisioning } from './status.js';

/** The values that wait for a person in one wave. */
export interface WaitingValues {
  rollout: Rollout;
  wave: string;
  request: string;
  values: { name: string; clusters: string[] }[];
}

/** Those of `wave`, or else of the first wave that has any. Throws if there are none. */
export async function findWaitingValues(session: Session, name: string, wave?: string): Promise<WaitingValues> {
  const { api } = session;
  const rollout: Rollout = (await findOne(session, name, [ROLLOUTS])).resource;
  const { metadata, status } = rollout;
  const sites = sitesFor(metadata.name, await api.list(PROVISIONINGS));
  const isolateNamespaces = (await findLeaderLease(api))?.metadata.annotations?.[ISOLATION_ANNOTATION] === 'true';
  const plan = planFor(metadata.name, rollout, { sites, isolateNamespaces, now: Date.now() });
  if (!('waves' in plan) || !status?.since)
    throw new Error(
      `The Rollout ${metadata.name} is not at work. \`metalflow status rollout/${metadata.name}\` says why.`,
    );
  const names = plan.waves.map((each) => each.name);
  if (wave !== undefined && !names.includes(wave)) throw new Error(`--wave must be one of ${names.join(', ')}.`);

  const found = plan.waves.find((each) => (wave ?? each.name) === each.name && plan.approvals.has(each.name));
  const approval = found && plan.approvals.get(found.name);
  if (!found || !approval)
    throw new Error(`No value waits for an approval in ${wave ? `the wave ${wave}` : metadata.name}.`);
  const values = approval.values.map((value) => ({
    name: describeValue(value),
    clusters: found.sites.filter(({ wants }) => wants.includes(value)).map(({ key }) => key),
  }));
  return { rollout, wave: found.name, request: approval.request, values };
}

/** Throws if other values wait by the time that the Rollout takes the request up. It then approves nothing. */
export async function approve(session: Session, { rollout, request, wave }: WaitingValues): Promise<void> {
  const { metadata, status } = (await session.api.get(ROLLOUTS, rollout.metadata)) ?? rollout;
  const waiting = status?.waves?.find(({ name }) => name === wave)?.approval;
  if (metadata.resourceVersion !== rollout.metadata.resourceVersion && waiting !== request)
    throw new Error('Other values wait by now, so nothing was approved. Run the command again.');
  await ask(
    session,
    [{ type: ROLLOUTS, resource: rollout }],
    APPROVE_ANNOTATION,
    `A person approved the wave ${wave}`,
    request,
  );
}

/** Lets the cluster's present change skip every hold. */
export async function expedite(session: Session, name: string): Promise<{ resources: ResourceRef[]; values: string }> {
  const resource = await findProvisioning(session, name);
  const { change, wants } = siteOf(resource);
  if (resource.status?.observedGeneration !== resource.metadata.generation)
    throw new Error(`No Metalflow worker has looked at the latest edit of ${name} yet. Try again in a moment.`);
  if (!change) throw new Error(`${name} has no change that waits.`);
  const cause = 'A person expedited its change';
  const resources = await ask(session, [{ type: PROVISIONINGS, resource }], EXPEDITE_ANNOTATION, cause, change.id);
  return { resources, values: describeValues(wants) };
}
