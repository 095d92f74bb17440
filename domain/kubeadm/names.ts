import { BPA_GROUP } from '../resource/api-group.js';

/** Asks for a restore. Its value names a backup that waits on a master. */
export const RESTORE_ANNOTATION = `${BPA_GROUP}/restore`;

/** Its value is the hash of one change, which then skips every hold. */
export const EXPEDITE_ANNOTATION = `${BPA_GROUP}/expedite`;

/** Each new value asks for a new key to the Secrets. */
export const ROTATE_KEY_ANNOTATION = `${BPA_GROUP}/rotate-key`;

/** Each new value asks for a rolling reboot. With `nodes=A,B` in it, only of those nodes. */
export const REBOOT_ANNOTATION = `${BPA_GROUP}/reboot`;

/** On the kubeconfig Secret: the hash of the cluster's CA. */
export const IDENTITY_ANNOTATION = `${BPA_GROUP}/cluster-identity`;

export const KUBECONFIG_KEY = 'value';

export function kubeconfigSecretName(cluster: string): string {
  return `${cluster}-kubeconfig`;
}

/** The workflow that a cluster's backup Schedule starts. */
export const BACKUP_WORKFLOW = 'backUpCluster';
