import { SECRETS } from '../../domain/resource/builtin.js';
import type { KubeObject, ResourceType } from '../../domain/resource/object.js';
import { retryable, stalled } from '../../domain/resource/problem.js';
import type { VinoFacts } from '../../domain/vino/facts.js';
import { keepingIdentity, updatedHost, updatedSecret, VM_HOSTS, type VmHost } from '../../domain/vino/host-objects.js';
import type { VmWrites } from '../../domain/vino/publication.js';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';

/** The Secrets come first, since Metal3 reads them as soon as the host appears. */
export async function publishVm(api: KubeApi, facts: VinoFacts, { secrets, host }: VmWrites): Promise<void> {
  for (const secret of secrets) {
    await store(api, SECRETS, secret, facts.secrets, (stored) => updatedSecret(facts.name, secret, stored));
  }
  if (host) await publishHost(api, facts, host);
}

async function publishHost(api: KubeApi, { name, bareMetalHosts }: VinoFacts, host: VmHost): Promise<void> {
  try {
    await store(api, VM_HOSTS, host, bareMetalHosts, (stored) => updatedHost(name, host, stored));
  } catch (error) {
    if (hasCode(error, 404) && !bareMetalHosts.has(host.metadata.name)) {
      throw retryable('Metal3Missing', 'The cluster has no BareMetalHost CRD. Install Metal3.');
    }
    // A webhook refuses with any of these. If the rest of the change goes through, it was not a lack of permission.
    if (!hasCode(error, 400, 403, 422) || !bareMetalHosts.has(host.metadata.name)) throw error;
    await api.update(
      VM_HOSTS,
      host.metadata,
      (stored) => stored && updatedHost(name, keepingIdentity(host, stored), stored),
    );
    const fix = 'Undo the change, or delete that BareMetalHost to have it made again';
    throw stalled(
      'HostChangeRefused',
      `The change to BareMetalHost ${host.metadata.name} was refused: ${error.message}. ${fix}.`,
    );
  }
}

/** An object that was missing a moment ago is created without another look. */
async function store<T extends KubeObject>(
  api: KubeApi,
  type: ResourceType<T>,
  wanted: T,
  listed: ReadonlyMap<string, T>,
  change: (stored: T | undefined) => T | undefined,
): Promise<unknown> {
  try {
    if (!listed.has(wanted.metadata.name)) return await api.create(type, wanted);
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
  return api.update(type, wanted.metadata, change);
}

/** Deletes an object only if it is unchanged since the plan, since a host may have just been taken into use. */
export async function deleteAsSeen(api: KubeApi, type: ResourceType, { metadata }: KubeObject): Promise<void> {
  try {
    await api.delete(type, metadata, { uid: metadata.uid, resourceVersion: metadata.resourceVersion });
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
}
