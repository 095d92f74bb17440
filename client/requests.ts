import { rawSpecOf } from '../domain/provisioning/raw-spec.js';
import { PROVISIONINGS } from '../domain/provisioning/schema.js';
import { REPROVISION_ANNOTATION, RETRY_ANNOTATION } from '../domain/resource/api-group.js';
import { refOf, type ResourceRef } from '../domain/resource/object.js';
import { wakeWorkflows } from './apply.js';
import type { Session } from './session.js';
import { findProvisioning, findResources, reportOf, type Found } from './status.js';

/** Each new value of the annotation is one request. */
export async function ask(
  session: Session,
  found: Found[],
  annotation: string,
  cause: string,
  value = new Date().toISOString(),
): Promise<ResourceRef[]> {
  const patch = { metadata: { annotations: { [annotation]: value } } };
  for (const { type, resource } of found) await session.api.patch(type, resource.metadata, patch);
  await wakeWorkflows(session, found.map(reportOf), cause);
  return found.map(({ type, resource }) => refOf(type, resource));
}

/** Tries again whatever of this name or cluster is not Ready, and gives those resources. */
export async function retry(session: Session, name: string): Promise<ResourceRef[]> {
  const unready = (await findResources(session, name)).filter((found) => reportOf(found).phase !== 'Ready');
  return ask(session, unready, RETRY_ANNOTATION, 'A person asked for a retry');
}

export async function reprovision(session: Session, name: string): Promise<ResourceRef[]> {
  const resource = await findProvisioning(session, name);
  return ask(session, [{ type: PROVISIONINGS, resource }], REPROVISION_ANNOTATION, 'A person asked to install again');
}

export function wipesHostsOnDeletion({ type, resource }: Found): boolean {
  return type.kind === PROVISIONINGS.kind && rawSpecOf(resource).deletionPolicy === 'Reset';
}

/** Deletes exactly the version that was read, since that is the one that the user agreed to. */
export async function deleteResource({ api }: Session, { type, resource }: Found): Promise<void> {
  const { uid, generation } = resource.metadata;
  const current = await api.get(type, resource.metadata);
  if (current && current.metadata.generation !== generation && !current.metadata.deletionTimestamp) {
    throw new Error(
      `${type.kind} ${resource.metadata.name} was edited meanwhile, and is not deleted. Run the command again.`,
    );
  }
  await api.delete(type, resource.metadata, { uid });
}
