import { digestOf } from '../resource/names.js';
import { acceptedFromConfig, leavesOf, toAccepted, type SettingsRecord } from './accepted.js';
import type { HostFacts } from './facts.js';
import { nodeOptionsOf } from './config.js';
import type { Component } from './node-health.js';
import { keepsSwap, type Settings } from './settings.js';

/** The settings that a plan works towards, by their hashes. */
export interface Target {
  /** While a change is held back, the cluster goes on with its accepted settings. */
  source: 'spec' | 'accepted';
  version: string;
  /** Where users find the API, as host:port. */
  server: string;
  /** What the stable name stands for in each /etc/hosts. Not set with the user's own endpoint. */
  apiAddress?: string;
  digests: Digests;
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
  const { config, imageRepository, virtualIP } = settings;
  const { ClusterConfiguration, KubeletConfiguration, KubeProxyConfiguration } = config;
  const patches = {
    InitConfiguration: { patches: nodeOptionsOf(settings, true).patches },
    JoinConfiguration: { patches: nodeOptionsOf(settings, false).patches },
  };
  return {
    host: { imageRepository, virtualIP, KubeletConfiguration: { failSwapOn: keepsSwap(settings) ? false : undefined } },
    kubelet: { KubeletConfiguration, ...patches },
    controlPlane: { ClusterConfiguration, imageRepository, ...patches },
    kubeProxy: { KubeProxyConfiguration, imageRepository },
  };
}

export function digestsOf(settings: Settings, { server, apiAddress, proxy }: Surroundings): Digests {
  const { InitConfiguration, JoinConfiguration, ...runningConfig } = settings.config;
  const { kubelet, controlPlane, kubeProxy } = settingsByComponent(settings);
  const swap = keepsSwap(settings) ? ['swap'] : [];
  return {
    host: digestOf([proxy, apiAddress, settings.virtualIP, settings.imageRepository, ...swap]),
    configuration: digestOf([runningConfig, settings.imageRepository, server]),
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
  const asSpecified = toAccepted(spec, derived?.server ?? server);
  const runsSpec = digestsOf(spec, asSpecified).configuration === membership?.configuration;
  return { serial: 0, accepted: runsSpec ? asSpecified : (derived ?? asSpecified), failures: [] };
}
