import { isDeepStrictEqual } from 'node:util';
import { parseEndpoint } from '../../features/api-endpoint/endpoint.js';
import { SETTINGS_OF_PODS } from '../../features/control-plane/full-config.js';
import { PKI } from '../../node/paths.js';
import { configured, listAt, type Document } from '../../resource/documents.js';
import { isPlainMap } from '../../resource/json.js';
import type { FoundCluster } from './found.js';
import { versionOf } from './refusals.js';

/** The part of a Provisioning's spec that says what a cluster runs on. */
export interface FoundSpec {
  PodSubnet?: string;
  kubeadm: Document & { config: Record<string, Document> };
}

const DEFAULTS = {
  certificatesDir: PKI,
  caCertificateValidityPeriod: '87600h0m0s',
  certificateValidityPeriod: '8760h0m0s',
  encryptionAlgorithm: 'RSA-2048',
  etcd: { local: { dataDir: '/var/lib/etcd' } },
  networking: { dnsDomain: 'cluster.local' },
};

/** What `value` has beyond `defaults`. A list counts as one value, and an empty map as none. */
export function beyond(value: unknown, defaults?: unknown): unknown {
  if (!isPlainMap(value)) return value === null || isDeepStrictEqual(value, defaults) ? undefined : value;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, beyond(item, configured(defaults, key))])
    .filter(([, item]) => item !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** From kubeadm's stored configuration alone. It gives the same for one that Metalflow has stored from its result. */
export function storedSpecOf(found: FoundCluster): FoundSpec {
  const { apiVersion, kind, kubernetesVersion, imageRepository, controlPlaneEndpoint, proxy, ...rest } =
    structuredClone(found.config);
  const { podSubnet, serviceSubnet, ...networking } = (rest.networking ?? {}) as Partial<Record<string, string>>;
  const endpoint =
    typeof controlPlaneEndpoint === 'string' && controlPlaneEndpoint ? controlPlaneEndpoint : found.server;
  for (const keys of Object.values(SETTINGS_OF_PODS))
    tidyComponent(configured(rest, ...keys), parseEndpoint(endpoint)?.host);
  const ClusterConfiguration = {
    ...rest,
    // An empty text keeps unset what Metalflow would otherwise set.
    controlPlaneEndpoint: controlPlaneEndpoint ? undefined : '',
    networking: { ...networking, podSubnet: podSubnet ? undefined : '' },
    dns: { ...(rest.dns as Document), disabled: found.hasDns ? undefined : true },
  };
  return {
    PodSubnet: podSubnet || undefined,
    kubeadm: {
      adopt: { identity: found.identity },
      version: versionOf(found),
      network: 'none',
      serviceSubnet,
      controlPlaneEndpoint: endpoint,
      imageRepository: imageRepository === 'registry.k8s.io' ? undefined : imageRepository,
      kubeProxy: found.kubeProxy ? undefined : false,
      config: { ClusterConfiguration: beyond(ClusterConfiguration, DEFAULTS) as Document },
    },
  };
}

/** Takes out what Metalflow adds by itself, and what only kubeadm's earlier format has. */
function tidyComponent(component: unknown, serverName: string | undefined): void {
  if (!isPlainMap(component)) return;
  const { extraArgs, certSANs } = component;
  if (isPlainMap(extraArgs)) component.extraArgs = Object.entries(extraArgs).map(([name, value]) => ({ name, value }));
  delete component.timeoutForControlPlane;
  const lists = {
    certSANs: Array.isArray(certSANs) ? certSANs.filter((name) => name !== serverName) : [],
    extraVolumes: listAt(component, 'extraVolumes').filter(({ name }) => name !== 'metalflow-audit-log'),
  };
  for (const [key, list] of Object.entries(lists)) component[key] = list.length ? list : undefined;
}

// kubeadm sets these on each node for itself.
const PER_NODE = ['resolvConf', 'containerRuntimeEndpoint'];

/** The cluster's kubelet settings with the edits that every node's own file has, and a note for each other edit. */
export function kubeletSettingsIn(
  stored: Document,
  files: Map<string, Document>,
): { settings: Document; notes: string[] } {
  const settings = { ...stored };
  const notes: string[] = [];
  const keys = new Set([...files.values()].flatMap(Object.keys).filter((key) => !PER_NODE.includes(key)));
  for (const key of keys) {
    const edited = [...files].filter(([, file]) => !isDeepStrictEqual(file[key], stored[key]));
    const value = edited[0]?.[1][key];
    if (edited.length === files.size && edited.every(([, file]) => isDeepStrictEqual(file[key], value)))
      settings[key] = value;
    else
      for (const [node] of edited)
        notes.push(`${node}: the kubelet's ${key} differs from the cluster's, and the next upgrade resets it.`);
  }
  return { settings, notes };
}
