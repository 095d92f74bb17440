import type { ClusterNode } from '../../provisioning/cluster.js';
import { isGated } from '../../provisioning/fleet-schema.js';
import { fleetSpecOf } from '../../provisioning/fleet-spec.js';
import type { HeldCluster } from '../../provisioning/installer.js';
import { rawSpecOf } from '../../provisioning/raw-spec.js';
import type { Provisioning } from '../../provisioning/schema.js';
import { withoutNulls } from '../../resource/fields.js';
import { offSite, type OffSite } from '../../provisioning/production-schema.js';
import type { Goal, NodeRef } from './observed.js';
import { RESTORE_ANNOTATION } from '../names.js';
import { kubeadmSpec, type KubeadmSpec } from '../../provisioning/kubeadm-schema.js';
import { configured, settingsOf, type Settings } from '../settings.js';
import { requestsOf } from '../status/settled.js';
import { isMaster } from '../steps/context.js';

function kubeadmSpecOf(provisioning: Provisioning): KubeadmSpec | undefined {
  return kubeadmSpec.safeParse(withoutNulls(rawSpecOf(provisioning).kubeadm)).data;
}

/** The spec's settings. Where they cannot be read, defaults stand in, on which upkeep lays the accepted ones. */
export function specSettingsOf(provisioning: Provisioning): Settings {
  const { version = '1.31.0', foundation, encryptionKey } = provisioning.status?.kubeadm ?? {};
  const podSubnet = configured(provisioning.spec, 'PodSubnet');
  const spec = kubeadmSpecOf(provisioning);
  if (!spec) return settingsOf(kubeadmSpec.parse({ version }), foundation?.podSubnet);
  const fleet = fleetSpecOf(provisioning);
  return {
    ...settingsOf(spec, typeof podSubnet === 'string' ? podSubnet : undefined),
    workloads: fleet.health?.workloads,
    ...(fleet.os && { patchLevel: fleet.os.patchLevel, reboots: fleet.os }),
    // A revert for a whole fleet must not stall the clusters that cannot follow it.
    ...(isGated(fleet) && encryptionKey !== undefined && { encryptSecrets: true }),
  };
}

/** Nothing if it cannot be read. A copy must then stay on the masters, since it may have to be encrypted. */
export function offSiteOf(provisioning: Provisioning): OffSite | undefined {
  const backup = withoutNulls(configured(provisioning.spec, 'kubeadm', 'backup')) ?? {};
  return offSite.safeParse(backup).data;
}

export const refTo = (node: ClusterNode): NodeRef => ({
  name: node.name,
  record: node.record,
  controlPlane: isMaster(node),
});

export function goalOf(provisioning: Provisioning, held: HeldCluster, now: number): Goal {
  const { retry, restore, rotateKey, reboot } = requestsOf(provisioning);
  const mayRestore = restore && restore !== provisioning.status?.kubeadm?.expiredRestore && kubeadmSpecOf(provisioning);
  const askedAt = annotatedAt(provisioning, RESTORE_ANNOTATION);
  return {
    settings: specSettingsOf(provisioning),
    nodes: held.nodes.map(refTo),
    leaving: held.leaving.map(refTo),
    addresses: new Map(held.nodes.filter(isMaster).map(({ record, address }) => [record, address])),
    inputs: {},
    restore: mayRestore ? { request: restore, ageMs: askedAt && now - askedAt } : undefined,
    retry,
    rotateKey,
    reboot,
    rebooting: new Map(
      provisioning.status?.kubeadm?.rebooting?.map(({ record, since }) => [record, Date.parse(since)]),
    ),
    refusal: held.refusal,
    awaitsHosts: held.awaitsHosts,
  };
}

/** The API server notes when the writer of each field last wrote. */
function annotatedAt({ metadata }: Provisioning, annotation: string): number | undefined {
  const { managedFields = [] } = metadata as { managedFields?: { time?: string; fieldsV1?: unknown }[] };
  const entry = managedFields.find(({ fieldsV1 }) =>
    configured(fieldsV1, 'f:metadata', 'f:annotations', `f:${annotation}`),
  );
  return entry?.time ? Date.parse(entry.time) : undefined;
}
