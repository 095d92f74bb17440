import { parseAllDocuments } from 'yaml';
import { isPlainMap, parseJson } from '../../resource/json.js';
import { digestOf } from '../../resource/names.js';
import { z } from '../../resource/zod.js';
import { encryption } from '../encryption.js';
import { fileHashes } from '../files.js';
import { COMPONENTS } from '../gate/node-health.js';
import { kubeadmSpec, type FixedSettings } from '../../provisioning/kubeadm-schema.js';
import { API_PORT, configured, parseEndpoint, type Settings } from '../settings.js';

const accepted = kubeadmSpec
  .pick({
    config: true,
    imageRepository: true,
    virtualIP: true,
    network: true,
    controlPlaneEndpoint: true,
    registries: true,
    kubeProxy: true,
    containerd: true,
  })
  .extend({
    podSubnet: z.string(),
    serviceSubnet: z.string(),
    server: z.string(),
    patchLevel: z.string().optional(),
    fileHashes: fileHashes.optional(),
    logins: z.record(z.string(), z.string()).optional(),
    encryption: encryption.optional(),
    proxyState: z.object({ version: z.string(), digest: z.string() }).optional(),
  })
  .strip();

const failure = z.object({
  component: z.enum(COMPONENTS),
  digest: z.string(),
  node: z.string(),
  /** What the component said. */
  words: z.string(),
  /** The `retry` that it was tried under. */
  request: z.string(),
});

const record = z.object({
  /** Rises with each write, so that a master which was away does not bring old settings back. */
  serial: z.int(),
  accepted,
  /** The change that is on its way, and what was wrong before it began. */
  pending: z.object({ digest: z.string(), knownFaults: z.array(z.string()) }).optional(),
  failures: z.array(failure).default([]),
});

/** The settings that the cluster is known to run well on. */
export type AcceptedSettings = z.output<typeof accepted>;
export type FailedChange = z.output<typeof failure>;
/** `accepted.json`, on every master and in every backup. */
export type SettingsRecord = z.output<typeof record>;

export function parseSettingsRecord(text: string): SettingsRecord | undefined {
  return parseJson(record, text);
}

const HELD = Object.keys(accepted.shape).filter((key) => key !== 'server') as Exclude<
  keyof AcceptedSettings,
  'server'
>[];

function heldOf(settings: Omit<AcceptedSettings, 'server'>): Omit<AcceptedSettings, 'server'> {
  return Object.fromEntries(HELD.map((key) => [key, settings[key]])) as Omit<AcceptedSettings, 'server'>;
}

export function toAccepted(settings: Settings, server: string): AcceptedSettings {
  return { ...heldOf(settings), server };
}

/** The spec's settings, with the accepted ones in place of those that restart something. */
export function withAccepted(settings: Settings, held: AcceptedSettings): Settings {
  return { ...settings, ...heldOf(held) };
}

/** Each value under its path. A list counts as one value, and an empty map as none. */
export function leavesOf(value: unknown, path = ''): [string, unknown][] {
  if (!isPlainMap(value)) return value === undefined ? [] : [[path, value]];
  return Object.keys(value)
    .sort()
    .flatMap((key) => leavesOf(value[key], path ? `${path}.${key}` : key));
}

export function changedPaths(before: unknown, after: unknown): string[] {
  const [old, next] = [new Map(leavesOf(before)), new Map(leavesOf(after))];
  return [...new Set([...old.keys(), ...next.keys()])].filter(
    (path) => digestOf(old.get(path)) !== digestOf(next.get(path)),
  );
}

function without(value: unknown, ...keys: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isPlainMap(value) ? value : {}).filter(([key]) => !keys.includes(key)));
}

/** For a master with no record: the settings that went into the kubeadm configuration that it was last given. */
export function acceptedFromConfig(text: string, fixed: FixedSettings, spec: Settings): AcceptedSettings | undefined {
  const documents = parseAllDocuments(text, { version: '1.1', logLevel: 'silent' }).map(
    (item) => item.toJS() as unknown,
  );
  const documentOf = (kind: string): Record<string, unknown> =>
    without(
      documents.find((item) => configured(item, 'kind') === kind),
      'apiVersion',
      'kind',
    );
  const cluster = documentOf('ClusterConfiguration');
  const names = configured(cluster, 'apiServer', 'certSANs');
  if (!Array.isArray(names)) return undefined;

  const [serverName, ...certSANs] = names.map(String);
  const ClusterConfiguration = {
    ...without(cluster, 'kubernetesVersion', 'controlPlaneEndpoint', 'imageRepository'),
    clusterName: spec.config.ClusterConfiguration?.clusterName && cluster.clusterName,
    networking: without(cluster.networking, 'podSubnet', 'serviceSubnet'),
    apiServer: { ...without(cluster.apiServer), certSANs: certSANs.length ? certSANs : undefined },
  };
  const config = {
    ...spec.config,
    ClusterConfiguration,
    KubeletConfiguration: without(documentOf('KubeletConfiguration'), 'cgroupDriver'),
    KubeProxyConfiguration: documentOf('KubeProxyConfiguration'),
  };
  return accepted.safeParse({
    ...fixed,
    config,
    imageRepository: cluster.imageRepository,
    virtualIP: fixed.virtualIP ? { ...spec.virtualIP, address: fixed.virtualIP } : undefined,
    server: `${serverName}:${parseEndpoint(fixed.controlPlaneEndpoint ?? '')?.port ?? API_PORT}`,
  }).data;
}
