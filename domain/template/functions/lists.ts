import { Fault } from '../errors.js';
import type { Budget } from '../limits.js';
import { ANY, deepEqual, isAbsent, isTrue, List, type Value } from '../values.js';
import { toInteger } from './numbers.js';
import { any, fixed, type FunctionTable, list, variadic } from './signature.js';

const create = variadic([], any, (items) => new List(items));
const append = fixed([list, any], ([{ items }, item], budget) => copy(items.concat([item]), budget));

export const LISTS: FunctionTable = {
  list: create,
  tuple: create,
  append,
  push: append,
  prepend: fixed([list, any], ([{ items }, item], budget) => copy([item].concat(items), budget)),
  first: fixed([list], ([{ items }]) => items[0] ?? null),
  last: fixed([list], ([{ items }]) => items.at(-1) ?? null),
  rest: fixed([list], ([{ items }], budget) => copy(items.slice(1), budget, items.length === 0)),
  initial: fixed([list], ([{ items }], budget) => copy(items.slice(0, -1), budget, items.length === 0)),
  reverse: fixed([list], ([{ items }], budget) => copy(items.toReversed(), budget)),
  compact: fixed([list], ([{ items }], budget) => {
    budget.spendOnItems(items.length);
    return new List(items.filter(isTrue));
  }),
  concat: variadic([], list, (lists, budget) => {
    for (const { items } of lists) budget.spendOnItems(items.length);
    const all = lists.flatMap(({ items }) => items);
    return new List(all, ANY, all.length === 0);
  }),
  uniq: fixed([list], ([{ items }], budget) => {
    const seen: Value[] = [];
    for (const item of items) if (!includes(seen, item, budget)) seen.push(item);
    return new List(seen);
  }),
  without: variadic([list], any, ([{ items }, ...unwanted], budget) => {
    const kept = items.filter((item) => !includes(unwanted, item, budget));
    return copy(kept, budget);
  }),
  has: fixed([any, any], ([item, all], budget) => !isAbsent(all) && includes(list(all, false).items, item, budget)),
  slice: variadic([list], any, ([{ items, itemType }, ...bounds], budget) => {
    if (items.length === 0) return null;
    const [start = 0, end = items.length] = bounds.map((bound) => Number(toInteger(bound)));
    if (start < 0 || start > end || end > items.length) throw new Fault(`slice bounds out of range [${start}:${end}]`);
    budget.spendOnItems(end - start);
    return new List(items.slice(start, end), itemType);
  }),
};

function copy(items: Value[], budget: Budget, isNil = false): List {
  budget.spendOnItems(items.length);
  return new List(items, ANY, isNil);
}

function includes(items: readonly Value[], wanted: Value, budget: Budget): boolean {
  return items.some((item) => deepEqual(item, wanted, budget));
}
