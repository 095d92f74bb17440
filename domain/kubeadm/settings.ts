import { parseHostAddress } from '../network/address.js';
import { DEFAULT_POD_SUBNET, type FixedSettings, type KubeadmSpec } from '../provisioning/kubeadm-schema.js';
import type { OsSpec } from '../provisioning/os-schema.js';
import type { Encryption } from './encryption.js';
import type { FileHashes } from './files.js';
import { minorOf } from '../node/version.js';

export const API_PORT = 6443;

/** What kubeadm knows the API by, unless the user has an endpoint. Each node's /etc/hosts says where that is. */
export const STABLE_NAME = 'kubernetes-api.metalflow.internal';

const PROJECT_REPOSITORY = 'https://pkgs.k8s.io/core:/stable:/v{minor}/deb/';
/** One key signs every minor's packages. When its life is extended, older minors may keep the copy that expires. */
const MINOR_WITH_CURRENT_KEY = 36;

export interface Settings extends KubeadmSpec {
  podSubnet: string;
  /** What the objects in `files` hold. */
  fileHashes?: FileHashes;
  /** By registry, the version of its Secret. A hash could be used to guess a password. */
  logins?: Record<string, string>;
  /** How far `encryptSecrets` is. */
  encryption?: Encryption;
  /** The version of the proxy's Secret, and a hash of what it holds apart from passwords. */
  proxyState?: { version: string; digest: string };
  /** From `spec.health`. */
  workloads?: string[];
  /** From `spec.os`. */
  patchLevel?: string;
  reboots?: Pick<OsSpec, 'reboot' | 'rebootTimeout'>;
}

export function settingsOf(kubeadm: KubeadmSpec, podSubnet: string | undefined): Settings {
  return { ...kubeadm, podSubnet: podSubnet ?? DEFAULT_POD_SUBNET };
}

export function parseEndpoint(text: string): { host: string; port: number } | undefined {
  const [, name = '', digits] = /^([^:]+)(?::([1-9]\d{0,4}))?$/.exec(text) ?? [];
  const host = parseHostAddress(name);
  const port = Number(digits ?? API_PORT);
  return host && port <= 65535 ? { host, port } : undefined;
}

function ownEndpoint({ controlPlaneEndpoint }: Settings): string | undefined {
  const endpoint = parseEndpoint(controlPlaneEndpoint ?? '');
  return endpoint && `${endpoint.host}:${endpoint.port}`;
}

/** Where the nodes find the API. */
export function innerEndpoint(settings: Settings): string {
  return ownEndpoint(settings) ?? `${STABLE_NAME}:${API_PORT}`;
}

/** Where users find the API. */
export function outerEndpoint(settings: Settings, masterAddress: string): string {
  return ownEndpoint(settings) ?? `${settings.virtualIP?.address ?? masterAddress}:${API_PORT}`;
}

/** The value at a path in the user's `config`. */
export function configured(config: unknown, ...path: string[]): unknown {
  return path.reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], config);
}

export const FIRST_MINOR_WITHOUT_CGROUP_V1 = 35;

export function allowsCgroupV1({ config }: Settings): boolean {
  return configured(config, 'KubeletConfiguration', 'failCgroupV1') === false;
}

/** With no network, no node can be Ready. */
export function expectsNetwork({ network, manifests, charts = {}, adopt }: Settings): boolean {
  return (
    adopt !== undefined ||
    network !== 'none' ||
    manifests.length > 0 ||
    Object.values(charts).some(({ uninstall }) => !uninstall)
  );
}

export function keepsSwap({ config }: Settings): boolean {
  return configured(config, 'KubeletConfiguration', 'failSwapOn') === false;
}

export function fixedSettingsOf(settings: Settings): FixedSettings {
  const { podSubnet, serviceSubnet, network, virtualIP, config } = settings;
  const dnsDomain = configured(config, 'ClusterConfiguration', 'networking', 'dnsDomain');
  return {
    podSubnet,
    serviceSubnet,
    network,
    controlPlaneEndpoint: ownEndpoint(settings),
    virtualIP: virtualIP?.address,
    dnsDomain: typeof dnsDomain === 'string' ? dnsDomain : 'cluster.local',
  };
}

export function packageRepositoryOf(
  { packageRepository = {} }: Pick<Settings, 'packageRepository'>,
  version: string,
): { url: string; keyUrl: string } | undefined {
  if (packageRepository.useHostSources) return undefined;
  const { url = PROJECT_REPOSITORY, keyUrl = `${url.replace(/\/?$/, '/')}Release.key` } = packageRepository;
  const minor = minorOf(version);
  const isProjectKey = url === PROJECT_REPOSITORY && !packageRepository.keyUrl;
  const keyMinor = isProjectKey ? Math.max(minor, MINOR_WITH_CURRENT_KEY) : minor;
  return { url: url.replaceAll('{minor}', `1.${minor}`), keyUrl: keyUrl.replaceAll('{minor}', `1.${keyMinor}`) };
}

/** The setting for hosts that have their packages from this source. Nothing stands for the project's own. */
export function packageSettingsFor(source: string | undefined, version: string): Settings['packageRepository'] {
  const url = source?.replace(`v1.${minorOf(version)}/`, 'v{minor}/');
  if (url === PROJECT_REPOSITORY) return undefined;
  return url?.includes('{minor}') ? { url } : { useHostSources: true };
}

/** Only an adopted cluster may have the other driver. */
export function usesSystemdCgroups({ config }: Settings): boolean {
  return configured(config, 'KubeletConfiguration', 'cgroupDriver') !== 'cgroupfs';
}

/** An adopted cluster that kubeadm built with no controlPlaneEndpoint. Its nodes know the API by the master's own address. */
export function lacksEndpoint({ config }: Settings): boolean {
  return configured(config, 'ClusterConfiguration', 'controlPlaneEndpoint') === '';
}
