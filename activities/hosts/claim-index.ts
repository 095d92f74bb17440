import type { HostRecord } from '../../domain/hosts/host-record.js';
import { identityKeys, mayBeSameMachine } from '../../domain/hosts/identity.js';
import { clusterNameOf } from '../../domain/provisioning/cluster.js';
import type { Claims } from '../../domain/provisioning/facts.js';
import { listedMacs } from '../../domain/provisioning/objects.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import type { ConfigMap } from '../../domain/resource/builtin.js';
import type { Store } from '../../adapters/kubernetes/store.js';

export interface ClaimSources {
  records: Store<HostRecord>;
  configMaps: Store<ConfigMap>;
  provisionings: Store<Provisioning>;
}

export function indexClaims({ records, configMaps, provisionings }: ClaimSources): Claims {
  const recordsByKey = records.index(({ spec }) => identityKeys(spec));
  const provisioningsByUid = provisionings.index(({ metadata }) => [metadata.uid ?? '']);
  return {
    record: (name) => records.get({ name }),
    recordsLike: (identity) =>
      [...new Set(identityKeys(identity).flatMap(recordsByKey))].filter(({ spec }) => mayBeSameMachine(identity, spec)),
    recordsOwnedBy: records.index(({ spec }) => (spec.owner ? [spec.owner.uid] : [])),
    listings: configMaps.index(listedMacs),
    provisioningExists: (uid) => provisioningsByUid(uid).length > 0,
    provisioningsOf: provisionings.index((provisioning) => [
      clusterNameOf(provisioning),
      provisioning.status?.cluster ?? '',
    ]),
  };
}
