import type { KubeObject } from '../resource/object.js';
import { BRIDGE_KEY } from './names.js';

/** The merge patch that reports a bridge's address on its Node, or nothing if the Node already says so. */
export function bridgePatch({ metadata }: KubeObject, address: string): object | undefined {
  const [label, annotation] = address.includes(':') ? [undefined, address] : [address, undefined];
  const change = (stored: Record<string, string> | undefined, wanted: string | undefined): object | undefined =>
    stored?.[BRIDGE_KEY] === wanted ? undefined : { [BRIDGE_KEY]: wanted ?? null };
  const labels = change(metadata.labels, label);
  const annotations = change(metadata.annotations, annotation);
  return (labels ?? annotations) && { metadata: { labels, annotations } };
}
