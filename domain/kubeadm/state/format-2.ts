// The hashes that nodes, statuses and Rollouts have stored. A new formula would restart or hold every running cluster,
// so these formulas stay as format 2 had them, and a newer setting adds to a hash only where it is set.
import { MANIFESTS_FIELD } from '../../features/add-ons/index.js';
import type { InputRef } from '../../features/feature.js';
import { keepsSwap } from '../../features/kubeadm-config/config.js';
import type { Settings } from '../../features/pools.js';
import { PROXY_FIELD } from '../../features/proxy/index.js';
import { settingsByComponent } from '../../features/settings.js';
import { KEEPALIVED_UNIT } from '../../features/virtual-ip/keepalived.js';
import type { Component, Process } from '../../node/items.js';
import { HOSTS_FILE } from '../../node/paths.js';
import { leavesOf, merge, without } from '../../resource/documents.js';
import { digestOf } from '../../resource/names.js';

export type Digests = Record<Component | 'configuration', string>;

export interface Surroundings {
  server: string;
  apiAddress?: string;
  /** The version of the proxy's Secret. */
  proxy?: string;
}

const PATCHES = ['InitConfiguration', 'JoinConfiguration'];
const COVERED: Record<Component, string[]> = {
  host: ['imageRepository', 'virtualIP', 'KubeletConfiguration', 'registries', 'logins'],
  kubelet: ['KubeletConfiguration', 'files', ...PATCHES],
  controlPlane: ['ClusterConfiguration', 'imageRepository', 'files', 'encryptSecrets', ...PATCHES],
  kubeProxy: ['KubeProxyConfiguration', 'imageRepository'],
};

export function digestsOf(settings: Settings, { server, apiAddress, proxy }: Surroundings): Digests {
  const { config, imageRepository, virtualIP, registries, logins, encryption } = settings;
  const parts = settingsByComponent(settings);
  const newer = (...components: Component[]): unknown[] =>
    components.flatMap((component) => leavesOf(without(parts[component], ...COVERED[component])));
  const swap = keepsSwap(settings) ? ['swap'] : [];
  const files = merge(parts.kubelet.files, parts.controlPlane.files);
  const additions = leavesOf({ files, encryption, kubeProxy: settings.kubeProxy === false ? false : undefined });
  return {
    host: digestOf([
      proxy,
      apiAddress,
      virtualIP,
      imageRepository,
      ...swap,
      ...leavesOf({ registries, logins }),
      ...newer('host'),
    ]),
    configuration: digestOf([
      without(config, ...PATCHES),
      imageRepository,
      server,
      ...additions,
      ...newer('kubelet', 'controlPlane', 'kubeProxy'),
    ]),
    kubelet: digestOf(leavesOf(parts.kubelet)),
    controlPlane: digestOf([leavesOf(parts.controlPlane), server]),
    // Its pods copy the node's /etc/hosts when they start.
    kubeProxy: digestOf([leavesOf(parts.kubeProxy), server]),
  };
}

/** `status.kubeadm.inputs`, from the resource version of each object that the spec names. */
export function inputsDigestOf(inputs: (InputRef & { version?: string })[], hasKubeconfig: boolean): string {
  const versionsOf = (fits: (input: InputRef) => boolean): unknown[] =>
    inputs.filter(fits).map(({ version }) => version);
  const isOther = ({ field }: InputRef): boolean => ![MANIFESTS_FIELD, PROXY_FIELD].includes(field);
  return digestOf([
    versionsOf(({ field }) => field === MANIFESTS_FIELD),
    versionsOf(({ field }) => field === PROXY_FIELD)[0],
    hasKubeconfig,
    ...['ConfigMap', 'Secret'].flatMap((kind) => versionsOf((input) => isOther(input) && input.kind === kind)),
  ]);
}

/** What reads the files of a change that format 2 has left on a host, which kept no such list. */
export function readersOfFormat2(component: Component): { process: Process; path?: string }[] {
  if (component === 'kubelet') return [{ process: 'kubelet' }];
  return [
    ...['containerd', 'proxy.env'].map((path) => ({ process: 'containerd', path })),
    { process: KEEPALIVED_UNIT, path: 'keepalived' },
    { process: 'kubelet', path: HOSTS_FILE },
  ];
}
