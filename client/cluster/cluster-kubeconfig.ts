import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { KUBECONFIG_KEY, kubeconfigSecretName } from '../../domain/kubeadm/names.js';
import { clusterNameOf } from '../../domain/provisioning/cluster.js';
import { rawSpecOf } from '../../domain/provisioning/raw-spec.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { keyOf, type ObjectName } from '../../domain/resource/object.js';
import { secretText } from '../../domain/resource/secret-data.js';

/** The Secret outlives its Provisioning, so `name` may also be that of a cluster that has none. */
export async function readKubeconfig(api: KubeApi, name: ObjectName): Promise<string> {
  const provisioning = await api.get(PROVISIONINGS, name);
  const secretName = kubeconfigSecretName(provisioning ? clusterNameOf(provisioning) : name.name);
  const secret = await api.get(SECRETS, { ...name, name: secretName });
  const kubeconfig = secret && secretText(secret, KUBECONFIG_KEY);
  if (kubeconfig) return kubeconfig;
  if (!provisioning) throw new Error(`There is no Provisioning ${keyOf(name)}, and no Secret ${secretName}.`);
  if (!rawSpecOf(provisioning).kubeadm) {
    throw new Error(`${keyOf(name)} has no spec.kubeadm. KUD leaves its kubeconfig on the node that ran the Job.`);
  }
  throw new Error(`${keyOf(name)} has no kubeconfig yet. \`metalflow status ${name.name}\` says how far it is.`);
}
