import type { ProvisioningFacts } from '../provisioning/facts.js';
import type { Job, Pod, Secret } from '../resource/builtin.js';

export interface KudObjects {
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

export interface KudFacts extends ProvisioningFacts {
  kud: KudObjects;
  /** False on the embedded stack, which has no kubelet. */
  canRunPods: boolean;
}
