import { FLANNEL } from '../../domain/kubeadm/network/flannel.js';
import { identityOf, readCredentials, type Credentials } from '../../domain/kubeadm/kubeconfig.js';
import { KUBECONFIG_KEY, kubeconfigSecretName } from '../../domain/kubeadm/names.js';
import { fileConfigMapsOf, secretsOf } from '../../domain/kubeadm/references.js';
import type { KubeadmSpec } from '../../domain/provisioning/kubeadm-schema.js';
import type { Settings } from '../../domain/kubeadm/settings.js';
import { checkManifestObjects } from '../../domain/kubeadm/spec/user-manifests.js';
import { CONFIG_MAPS, SECRETS, type Secret } from '../../domain/resource/builtin.js';
import { digestOf } from '../../domain/resource/names.js';
import { controllerOf, type KubeObject, type ObjectName, type ResourceType } from '../../domain/resource/object.js';
import { stalled, waiting } from '../../domain/resource/problem.js';
import { secretText } from '../../domain/resource/secret-data.js';
import type { ProxySettings } from '../../domain/network/proxy.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';

const PROXY_KEYS = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'] as const;

type Getter = (type: ResourceType, name: ObjectName) => Promise<KubeObject | undefined> | KubeObject | undefined;

/** Changes with any object that the spec refers to. It reads only metadata, so a cache can answer. */
export async function inputsDigest(
  get: Getter,
  namespace: string,
  cluster: string,
  spec: KubeadmSpec,
): Promise<string> {
  const versionOf = async (type: ResourceType, name: string): Promise<string | undefined> =>
    (await get(type, { namespace, name }))?.metadata.resourceVersion;
  return digestOf([
    await Promise.all(spec.manifests.map((name) => versionOf(CONFIG_MAPS, name))),
    spec.proxy && (await versionOf(SECRETS, spec.proxy.secretName)),
    (await versionOf(SECRETS, kubeconfigSecretName(cluster))) !== undefined,
    // These add nothing to the hash of a spec that has none.
    ...(await Promise.all([
      ...fileConfigMapsOf(spec).map((name) => versionOf(CONFIG_MAPS, name)),
      ...secretsOf(spec).map((name) => versionOf(SECRETS, name)),
    ])),
  ]);
}

export async function readProxy(
  api: KubeApi,
  namespace: string,
  { proxy }: Settings,
): Promise<{ settings: ProxySettings; version: string; digest: string } | undefined> {
  if (!proxy) return undefined;
  const where = `The Secret ${namespace}/${proxy.secretName}`;
  const secret = await api.get(SECRETS, { namespace, name: proxy.secretName });
  if (!secret)
    throw waiting('ProxySecretMissing', `${where}, which spec.kubeadm.proxy names, does not exist. Create it.`);
  const entries = PROXY_KEYS.flatMap((key) => {
    const value = (secretText(secret, key) ?? secretText(secret, key.toLowerCase()))?.trim();
    return value ? [[key, key === 'NO_PROXY' ? value.split(/[\s,]+/).join(',') : value] as const] : [];
  });
  const [faulty] = entries.find(([, value]) => /[^!-~]|['"\\]/.test(value)) ?? [];
  if (faulty)
    throw stalled('ProxySecretInvalid', `${where}: percent-encode the spaces, quotes and backslashes in ${faulty}.`);
  if (!entries.some(([key]) => key !== 'NO_PROXY')) {
    throw stalled('ProxySecretInvalid', `${where} needs the key HTTP_PROXY or HTTPS_PROXY.`);
  }
  const digest = digestOf(entries.map(([key, value]) => [key, value.replace(/^(\w+:\/\/)?.*@/, '$1')]));
  return { settings: Object.fromEntries(entries), version: secret.metadata.resourceVersion ?? '', digest };
}

/** The user's manifests in the order of the list and then of the keys, and a hash that also covers the network's. */
export async function readUserManifests(
  api: Pick<KubeApi, 'get'>,
  namespace: string,
  settings: Settings,
): Promise<{ objects: KubeObject[]; digest?: string; byName: Record<string, string> }> {
  const objects: KubeObject[] = [];
  const byName: Record<string, string> = {};
  for (const name of settings.manifests) {
    const configMap = await api.get(CONFIG_MAPS, { namespace, name });
    if (!configMap) {
      const message = `The ConfigMap ${namespace}/${name}, which spec.kubeadm.manifests names, does not exist. Create it.`;
      throw waiting('ManifestsMissing', message);
    }
    const own = checkManifestObjects(configMap);
    objects.push(...own);
    byName[name] = digestOf(own);
  }
  const network = settings.network === 'flannel' ? FLANNEL.sha256 : undefined;
  return { objects, byName, digest: network || objects.length ? digestOf([network, objects]) : undefined };
}

export interface StoredKubeconfig {
  secret?: Secret;
  credentials?: Credentials;
  /** The hash of the CA in it. */
  identity?: string;
}

export async function readStoredKubeconfig(
  api: KubeApi,
  namespace: string,
  cluster: string,
): Promise<StoredKubeconfig> {
  const secret = await api.get(SECRETS, { namespace, name: kubeconfigSecretName(cluster) });
  // One with a controller is another product's, such as Cluster API's.
  if (!secret || controllerOf(secret)) return { secret };
  const credentials = readCredentials(secretText(secret, KUBECONFIG_KEY) ?? '');
  return { secret, credentials, identity: credentials && identityOf(credentials.ca) };
}

export function assertSecretIsOurs({ secret, identity }: StoredKubeconfig, known: string | undefined): void {
  if (!secret || (identity && (known ?? identity) === identity)) return;
  const { namespace, name } = secret.metadata;
  throw stalled(
    'KubeconfigSecretTaken',
    `The Secret ${namespace}/${name} is not this cluster's kubeconfig, and is left as it is. Delete or rename it.`,
  );
}
