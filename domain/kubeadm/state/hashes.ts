import { digestOf } from '../../resource/names.js';
import { acceptedFromConfig, leavesOf, toAccepted, type SettingsRecord } from './accepted.js';
import type { HostFacts } from './observed.js';
import { nodeOptionsOf } from '../config.js';
import type { Encryption } from '../encryption.js';
import { filesNamedBy, namesIn } from '../files.js';
import type { Component } from '../gate/node-health.js';
import { configured, keepsSwap, type Settings } from '../settings.js';

/** The settings that a plan works towards, by their hashes. */
export interface SettingsHashes {
  /** While a change is held back, the cluster goes on with its accepted settings. */
  source: 'spec' | 'accepted';
  version: string;
  /** Where users find the API, as host:port. */
  server: string;
  /** What the stable name stands for in each /etc/hosts. Not set with the user's own endpoint. */
  apiAddress?: string;
  digests: Digests;
  encryption?: Encryption;
  proxyState?: Settings['proxyState'];
  /** As far as the hosts go: the accepted settings may name ones that no node has begun on. */
  patchLevel?: string;
  containerd?: Settings['containerd'];
  /** The value of the `reboot` annotation. */
  reboot?: string;
  /** Passwords that are newer than the accepted settings. */
  logins?: Settings['logins'];
  /** The hash of what the spec's `files` and `registries` held when the plan was made, if it has any. */
  contents?: string;
  /** The value of the `retry` annotation. */
  request: string;
}

/** `host` and `configuration` are stored on every node. A new way to compute them would disturb running clusters. */
export type Digests = Record<Component | 'configuration', string>;

interface Surroundings {
  server: string;
  apiAddress?: string;
  /** The version of the proxy's Secret. */
  proxy?: string;
}

/** What each component is made from, under the names that users know from `spec.kubeadm`. */
export function settingsByComponent(settings: Settings): Record<Component, object> {
  const { config, imageRepository, virtualIP, registries, logins, encryption: encryptSecrets } = settings;
  const { ClusterConfiguration, KubeletConfiguration, KubeProxyConfiguration } = config;
  const patches = patchesOf(settings);
  const failSwapOn = keepsSwap(settings) ? false : undefined;
  const [ofKubelet, files] = [filesOf('kubelet', settings), filesOf('controlPlane', settings)];
  return {
    host: { imageRepository, virtualIP, KubeletConfiguration: { failSwapOn }, registries, logins },
    kubelet: { KubeletConfiguration, ...patches, files: ofKubelet },
    controlPlane: { ClusterConfiguration, imageRepository, ...patches, files, encryptSecrets },
    kubeProxy: { KubeProxyConfiguration, imageRepository },
  };
}

function patchesOf(settings: Settings): object {
  return {
    InitConfiguration: { patches: nodeOptionsOf(settings, true).patches },
    JoinConfiguration: { patches: nodeOptionsOf(settings, false).patches },
  };
}

/** Those of `spec.kubeadm.files` that a component is made from. */
export function filesOf(component: 'kubelet' | 'controlPlane', settings: Settings): Record<string, string> {
  return filesNamedBy(sourcesOf(component, settings), settings.fileHashes);
}

/** The files and folders that a component's settings name themselves. */
export function fileNamesOf(component: 'kubelet' | 'controlPlane', settings: Settings): string[] {
  return namesIn(JSON.stringify(sourcesOf(component, settings)));
}

function sourcesOf(component: 'kubelet' | 'controlPlane', settings: Settings): unknown[] {
  const own = component === 'kubelet' ? kubeletSettingsOf(settings) : settings.config.ClusterConfiguration;
  return [own, patchesOf(settings)];
}

export function kubeletSettingsOf({ config }: Settings): unknown[] {
  const flags = [config.InitConfiguration, config.JoinConfiguration].map((item) =>
    configured(item, 'nodeRegistration'),
  );
  return [config.KubeletConfiguration, ...flags];
}

export function contentsDigestOf({ files, registries, fileHashes, logins }: Settings): string | undefined {
  return (files ?? registries) && digestOf([fileHashes, logins]);
}

export function digestsOf(settings: Settings, { server, apiAddress, proxy }: Surroundings): Digests {
  const { InitConfiguration, JoinConfiguration, ...runningConfig } = settings.config;
  const { kubelet, controlPlane, kubeProxy } = settingsByComponent(settings);
  const { registries, logins, encryption } = settings;
  const swap = keepsSwap(settings) ? ['swap'] : [];
  // Leaves add nothing where these fields are not used.
  const pulls = leavesOf({ registries, logins });
  const files = { ...filesOf('kubelet', settings), ...filesOf('controlPlane', settings) };
  const additions = leavesOf({ files, encryption, kubeProxy: settings.kubeProxy === false ? false : undefined });
  return {
    host: digestOf([proxy, apiAddress, settings.virtualIP, settings.imageRepository, ...swap, ...pulls]),
    configuration: digestOf([runningConfig, settings.imageRepository, server, ...additions]),
    kubelet: digestOf(leavesOf(kubelet)),
    controlPlane: digestOf([leavesOf(controlPlane), server]),
    // Its pods copy the node's /etc/hosts when they start.
    kubeProxy: digestOf([leavesOf(kubeProxy), server]),
  };
}

/** A master's record. A cluster of the first release has none, and gets one from what it runs. */
export function recordOf(
  master: Omit<HostFacts, 'routed'> | undefined,
  spec: Settings,
  server: string,
): SettingsRecord {
  const { record, membership, lastConfig = '' } = master ?? {};
  if (record) return record;
  const derived = membership && acceptedFromConfig(lastConfig, membership.foundation, spec);
  // That release had no registries, and the hash of the configuration does not cover them.
  const asSpecified = toAccepted(
    membership ? { ...spec, registries: undefined, logins: undefined } : spec,
    derived?.server ?? server,
  );
  const runsSpec = digestsOf(spec, asSpecified).configuration === membership?.configuration;
  return { serial: 0, accepted: runsSpec ? asSpecified : (derived ?? asSpecified), failures: [] };
}
