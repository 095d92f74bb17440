import type { ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import { rawSpecOf } from '../../domain/provisioning/raw-spec.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import { recordEvent } from '../status/events.js';
import type { KubeadmContext } from './activities.js';
import { readStoredKubeconfig } from './inputs.js';

/** Stops the backups of a deleted Provisioning. Gives the cluster only if it is to be wiped. */
export async function beginRetirement(
  { api, schedules }: KubeadmContext,
  cluster: Cluster,
): Promise<ClusterIdentity | undefined> {
  const { revision, name, ssh } = cluster;
  const { spec, status } = await readRevision(api, PROVISIONINGS, revision);
  await schedules.set(revision, undefined);
  if (rawSpecOf({ spec }).deletionPolicy !== 'Reset') return undefined;
  const identity = status?.kubeadm?.identity ?? (await readStoredKubeconfig(api, revision.namespace, name)).identity;
  return { revision, name, ssh, identity };
}

/** `leftovers` say why a host was not wiped. */
export async function finishRetirement(
  { api }: KubeadmContext,
  cluster: ClusterIdentity,
  leftovers: string[],
): Promise<void> {
  const { revision, name } = cluster;
  for (const message of leftovers.slice(0, 20)) {
    await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: 'HostNotReset', message });
  }
  // A Provisioning that never reached its cluster leaves the only proof of that cluster's identity alone.
  const known = (await api.get(PROVISIONINGS, revision))?.status?.kubeadm?.identity;
  const { secret, identity } = await readStoredKubeconfig(api, revision.namespace, name);
  if (secret && known && identity === known) await api.delete(SECRETS, secret.metadata, { uid: secret.metadata.uid });
}
