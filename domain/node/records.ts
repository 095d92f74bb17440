import { parseJson } from '../resource/json.js';
import { z } from '../resource/zod.js';
import { BOOT, keyOfItem, type KernelItem, type NodeItem, type Process } from './items.js';
import type { ObservedNode } from './observed.js';
import { PATHS } from './paths.js';

const baseline = z.object({
  /** By path: files that Metalflow does not render, and that should stay as the install left them. */
  files: z.record(z.string(), z.string().nullable()),
  /** The IDs of the differences that an adopted node came with. */
  inherited: z.array(z.string()),
});

const originals = z.record(z.string(), z.object({ before: z.string(), ours: z.array(z.string()) }));

/** `baseline.json` on a node. */
export type Baseline = z.output<typeof baseline>;
/** `originals.json` on a host, by `KIND:NAME`: the value from before, and those that the spec has set since. */
export type Originals = z.output<typeof originals>;

export function baselineOf({ texts }: ObservedNode): Baseline | undefined {
  return parseJson(baseline, texts[PATHS.baseline] ?? '');
}

export function originalsOf({ texts }: ObservedNode): Originals {
  return parseJson(originals, texts[PATHS.originals] ?? '') ?? {};
}

export function restartsDueOn({ texts }: ObservedNode): Process[] {
  return texts[PATHS.restartsDue]?.split('\n').filter(Boolean) ?? [];
}

/** The record once these items have been set. The first value that was replaced stays. */
export function withOriginals(seen: ObservedNode, items: KernelItem[]): Originals {
  const record = originalsOf(seen);
  for (const item of items) {
    const key = keyOfItem(item);
    const before = record[key]?.before ?? seen.kernel[key];
    if (item.field && before !== undefined)
      record[key] = { before, ours: [...new Set([...(record[key]?.ours ?? []), item.value])].slice(-10) };
  }
  return record;
}

/** An item for each value that the spec had set, no longer asks for, and that nobody has changed since. */
export function undoItemsOf(wanted: NodeItem[], seen: ObservedNode): KernelItem[] {
  const keys = new Set(wanted.map(keyOfItem));
  return Object.entries(originalsOf(seen)).flatMap(([key, { before, ours }]): KernelItem[] => {
    const [kind, name] = key.split(/:(.*)/) as [KernelItem['kind'], string];
    const readBy = kind === 'hugepages' || kind === 'kernelArg' ? [BOOT] : undefined;
    const present = seen.kernel[key] ?? '';
    // A kernel reserves only as many large pages as it has room for.
    const isPartOfOurs =
      kind === 'hugepages' && present !== before && ours.some((count) => Number(present) < Number(count));
    if (keys.has(key) || !(ours.includes(present) || isPartOfOurs)) return [];
    return [{ kind, name, value: before, component: 'host', readBy, isUndo: true }];
  });
}
