import { BARE_METAL_HOSTS } from '../../domain/hosts/bare-metal-host.js';
import { HOST_RECORDS, type HostObject } from '../../domain/hosts/host-record.js';
import { releasedRecord, type Release } from '../../domain/provisioning/hosts/records.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { redoOnConflict } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import type { ProvisioningDependencies } from './dependencies.js';
import { withNodes } from './status.js';

export async function releaseHosts(
  deps: ProvisioningDependencies,
  revision: ResourceRevision,
  releases: Release[],
): Promise<void> {
  await readRevision(deps.api, PROVISIONINGS, revision);
  await releaseClaims(deps.api, revision.uid, releases);
  const released = new Set<string | undefined>(releases.map(({ record }) => record));
  await deps.status.update(PROVISIONINGS, revision, (status) =>
    status.nodes
      ? withNodes(
          status,
          status.nodes.filter(({ record }) => !released.has(record)),
        )
      : status,
  );
}

/** Gives up those of these claims that are ours, and no others. */
export async function releaseClaims(api: KubeApi, uid: string, releases: Release[]): Promise<void> {
  await mapConcurrently(8, releases, (release) =>
    redoOnConflict(async () => {
      const record = await api.get(HOST_RECORDS, { name: release.record });
      if (record?.spec.owner?.uid !== uid) return;
      // The record goes last, so that after a crash it still leads to the rest.
      if (record.spec.host?.kind === 'BareMetalHost') await unmarkHost(api, record.spec.host, uid);
      const released = releasedRecord(record, release);
      if (released) await api.replace(HOST_RECORDS, released);
      else await api.delete(HOST_RECORDS, record.metadata, { resourceVersion: record.metadata.resourceVersion });
    }),
  );
}

async function unmarkHost(api: KubeApi, name: HostObject, uid: string): Promise<void> {
  const host = await api.get(BARE_METAL_HOSTS, name);
  if (host?.spec?.consumerRef?.uid !== uid) return;
  await api.patch(BARE_METAL_HOSTS, name, {
    metadata: { resourceVersion: host.metadata.resourceVersion },
    spec: { consumerRef: null },
  });
}
