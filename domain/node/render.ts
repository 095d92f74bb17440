import type { NodeContext, NodeDescription } from './context.js';
import { isKernelItem, keyOfItem, type NodeItem } from './items.js';
import type { NodeQuery, ObservedNode } from './observed.js';
import { HOSTS_FILE, isWithin, PATHS } from './paths.js';
import { baselineOf, originalsOf, undoItemsOf } from './records.js';

export type Renderer = (node: NodeContext) => NodeItem[];

export interface Rendering {
  items: NodeItem[];
  /** All that the items and their renderers need of the host. If `seen` lacks some of it, read that and render again. */
  query: NodeQuery;
  /** The files that were asked for as they were installed. */
  baselineFiles: string[];
}

/** What a node should have. A later item for the same file and component replaces an earlier one. */
export function renderItems(renderers: Renderer[], node: NodeDescription, seen: ObservedNode): Rendering {
  const asked = {
    texts: new Set([PATHS.baseline, PATHS.originals, PATHS.restartsDue]),
    hashes: new Set<string>(),
    kernel: new Set(Object.keys(originalsOf(seen))),
    packages: new Set<string>(),
    services: new Set<string>(),
  };
  const [items, texts, baselineFiles] = [new Map<unknown, NodeItem>(), { ...seen.texts }, new Set<string>()];
  const context: NodeContext = {
    ...node,
    read: (path) => (asked.texts.add(path), texts[path]),
    readAsInstalled: (path) => (baselineFiles.add(path), baselineOf(seen)?.files[path]),
    filesIn: (folder) => (asked.hashes.add(folder), Object.keys(seen.hashes).filter((path) => isWithin(path, folder))),
    sysctl: (name) => (asked.kernel.add(`sysctl:${name}`), seen.kernel[`sysctl:${name}`]),
    hasPackage: (name) => (asked.packages.add(name), seen.packages[name] !== undefined),
  };

  for (const render of renderers) {
    for (const item of render(context)) {
      const key = item.kind === 'login' ? item : `${item.component} ${keyOfItem(item)}`;
      const earlier = items.get(key);
      items.set(key, earlier ? { ...item, madeFrom: [earlier.madeFrom, item.madeFrom] } : item);
      if (item.kind === 'file' && typeof item.content === 'string') texts[item.path] = item.content;
      const [part, entry] = queryFor(item) ?? [];
      if (part && entry) asked[part].add(entry);
    }
  }
  const query = Object.fromEntries(Object.entries(asked).map(([part, entries]) => [part, [...entries]]));
  return {
    items: [...items.values(), ...undoItemsOf([...items.values()], seen)],
    query: query as unknown as NodeQuery,
    baselineFiles: [...baselineFiles],
  };
}

function queryFor(item: NodeItem): [keyof NodeQuery, string] | undefined {
  if (isKernelItem(item)) return ['kernel', keyOfItem(item)];
  if (item.kind === 'file') return [item.sha256 === undefined ? 'texts' : 'hashes', item.path];
  if (item.kind === 'package' || item.kind === 'hold') return ['packages', item.name];
  if (item.kind === 'service') return ['services', item.name];
  return item.kind === 'hostName' ? ['texts', HOSTS_FILE] : undefined;
}
