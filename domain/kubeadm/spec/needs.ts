import { isPlainMap } from '../../resource/json.js';
import { KUBERNETES_PACKAGES } from '../preparation.js';
import type { Settings } from '../settings.js';

/** What every node gets from its distribution. */
export const NODE_TOOLS = ['curl', 'iptables', 'conntrack'];

/** Their dependencies come on top. */
export function packagesOf({ version, virtualIP, containerd }: Settings): string[] {
  return [
    ...KUBERNETES_PACKAGES.map((name) => `${name}=${version}-*`),
    containerd ? `${containerd.package ?? 'containerd'}=${containerd.version}*` : 'containerd',
    ...['ca-certificates', 'cri-tools', 'kubernetes-cni', ...NODE_TOOLS],
    ...(virtualIP ? ['keepalived'] : []),
  ];
}

/** Every text under a key `image`, which is where pods and most custom resources have theirs. */
export function imagesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  if (!isPlainMap(value) || value.kind === 'CustomResourceDefinition' || value.kind === 'Secret') return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key === 'image' && typeof item === 'string' ? item : imagesIn(item),
  );
}
