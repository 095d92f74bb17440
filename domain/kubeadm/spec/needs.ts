import { withPool, type Settings } from '../../features/pools.js';
import { renderNode } from '../../features/render.js';
import { isPlainMap } from '../../resource/json.js';

/** Their dependencies come on top. */
export function packagesOf(settings: Settings): string[] {
  const items = [undefined, ...Object.values(settings.pools ?? {})].flatMap(
    (pool) => renderNode(withPool(settings, pool), { isMaster: true, isMember: false }).items,
  );
  const packages = items.flatMap((item) =>
    item.kind === 'package' ? [[item.name, item.version].filter(Boolean).join('='), ...(item.extras ?? [])] : [],
  );
  // The Kubernetes project's kubelet depends on it, and a mirror of single packages would miss that.
  return [...new Set([...packages, 'kubernetes-cni'])];
}

/** Every text under a key `image`, which is where pods and most custom resources have theirs. */
export function imagesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  if (!isPlainMap(value) || value.kind === 'CustomResourceDefinition' || value.kind === 'Secret') return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key === 'image' && typeof item === 'string' ? item : imagesIn(item),
  );
}
