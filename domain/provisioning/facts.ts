import type { HostRecord } from '../hosts/host-record.js';
import type { HostIdentity } from '../hosts/identity.js';
import type { Inventory } from '../hosts/inventory.js';
import type { ConfigMap, Job, Pod, Secret } from '../resource/builtin.js';
import type { Provisioning } from './schema.js';

/** Who holds which host and which cluster name, behind indexes. */
export interface Claims {
  record: (name: string) => HostRecord | undefined;
  /** The records of every machine that may be this one. */
  recordsLike: (identity: HostIdentity) => HostRecord[];
  recordsOwnedBy: (uid: string) => HostRecord[];
  /** The `<cluster>-mac-addresses` ConfigMaps that list this MAC. */
  listings: (mac: string) => ConfigMap[];
  provisioningExists: (uid: string) => boolean;
  /** The Provisionings that hold or want this cluster name, in any namespace. */
  provisioningsOf: (cluster: string) => Provisioning[];
}

export interface ClusterObjects {
  macConfigMap?: ConfigMap;
  addressConfigMap?: ConfigMap;
  /** Of a Secret, only the metadata. */
  inventorySecret?: Secret;
  hasSshSecret: boolean;
  job?: Job;
  /** A Job of this cluster's name in `default`, where the BPA operator put them. */
  jobInDefault?: Job;
  installerPods: Pod[];
  /** The end of the installer's output, once it has failed. */
  logTail?: string;
}

/** All that the plan of one Provisioning depends on. */
export interface ProvisioningFacts {
  provisioning: Provisioning;
  inventory: Inventory;
  claims: Claims;
  objects: ClusterObjects;
  isolateNamespaces: boolean;
  /** False on the embedded stack, which has no kubelet. */
  canRunPods: boolean;
  now: number;
}
