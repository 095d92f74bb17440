import { changedPaths } from '../resource/documents.js';
import { digestOf } from '../resource/names.js';
import { readersOf, type Disruption } from './diff.js';
import { BOOT, keyOfItem, type NodeItem, type Process } from './items.js';

/** What it takes to go from one rendering of a node to another, with no look at its host. */
export interface Transition {
  /** The items that are new, other or gone. */
  items: NodeItem[];
  restarts: Process[];
  disruption?: Disruption;
}

function identityOf(item: NodeItem | undefined): string {
  if (item?.kind !== 'file') return digestOf(item);
  return digestOf([item.sha256 ?? item.content ?? null, item.madeFrom]);
}

export function transitionBetween(before: NodeItem[], after: NodeItem[]): Transition {
  const byKey = (items: NodeItem[]): Map<string, NodeItem> =>
    new Map(items.map((item) => [`${item.component} ${keyOfItem(item)}`, item]));
  const [old, next] = [byKey(before), byKey(after)];
  const pairs = [...new Set([...old.keys(), ...next.keys()])]
    .map((key) => [old.get(key), next.get(key)] as const)
    .filter(([from, to]) => identityOf(from) !== identityOf(to));
  const items = pairs.flatMap(([from, to]) => to ?? from ?? []);
  const invalidatesState = pairs.some(
    ([from, to]) =>
      to?.kind === 'file' &&
      changedPaths(from?.madeFrom, to.madeFrom).some((path) =>
        to.invalidates?.some(({ settings }) => settings.test(path)),
      ),
  );
  const restarts = readersOf(items);
  return { items, restarts, disruption: restarts.includes(BOOT) ? 'reboot' : invalidatesState ? 'drain' : undefined };
}
