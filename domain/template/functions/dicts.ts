import { Fault } from '../errors.js';
import { display } from '../format/print.js';
import { type Budget, checkValueDepth } from '../limits.js';
import { ANY, Dict, isAbsent, isTrue, List, type Value } from '../values.js';
import { any, dict, fixed, type FunctionTable, string, type TemplateFunction, variadic } from './signature.js';

export const DICTS: FunctionTable = {
  dict: variadic([], any, (args, budget) => {
    const created = new Dict();
    for (let i = 0; i < args.length; i += 2) {
      created.entries.set(display(args[i], budget), i + 1 < args.length ? args[i + 1] : '');
    }
    return created;
  }),
  set: fixed([dict, string, any], ([target, key, value]) => {
    if (target.isNil) throw new Fault('assignment to entry in nil map');
    target.entries.set(key, value);
    return target;
  }),
  unset: fixed([dict, string], ([target, key]) => {
    target.entries.delete(key);
    return target;
  }),
  hasKey: fixed([dict, string], ([{ entries }, key]) => entries.has(key)),
  // Sprig returns keys and values in random order, which would rewrite a Secret at every pass.
  keys: variadic([], dict, (dicts, budget) => {
    const keys = dicts.flatMap((each) => entriesOf(each, budget).map(([key]) => key));
    return new List(keys, 'string');
  }),
  values: fixed([dict], ([source], budget) => new List(entriesOf(source, budget).map(([, value]) => value))),
  pluck: variadic([string], dict, ([key, ...dicts]) => {
    return new List(dicts.filter(({ entries }) => entries.has(key)).map(({ entries }) => entries.get(key)));
  }),
  pick: select(true),
  omit: select(false),
  merge: merge(false),
  mergeOverwrite: merge(true),
  deepCopy: fixed([any], ([value], budget) => deepCopy(value, budget, 0)),
};

function entriesOf(source: Dict, budget: Budget): [string, Value][] {
  budget.spend(source.entries.size);
  return source.sorted();
}

function select(listed: boolean): TemplateFunction {
  return variadic([dict], string, ([source, ...keys], budget) => {
    const named = new Set(keys);
    return new Dict(new Map(entriesOf(source, budget).filter(([key]) => named.has(key) === listed)));
  });
}

/** Changes the first dict, at every depth. Without `overwrite`, only what is missing or empty there is filled. */
function merge(overwrite: boolean): TemplateFunction {
  function mergeInto(target: Dict, source: Dict, budget: Budget, depth: number): void {
    checkValueDepth(depth);
    for (const [key, value] of entriesOf(source, budget)) {
      const present = target.entries.get(key);
      if (present instanceof Dict && value instanceof Dict && isTrue(present)) {
        mergeInto(present, value, budget, depth + 1);
      } else if (overwrite || (!isTrue(present) && !isAbsent(value))) target.entries.set(key, value);
    }
  }
  return variadic([dict], dict, ([first, ...sources], budget) => {
    const target = first.isNil && sources.some((source) => !source.isNil) ? new Dict(new Map(), ANY) : first;
    for (const source of sources) mergeInto(target, source, budget, 0);
    return target;
  });
}

function deepCopy(value: Value, budget: Budget, depth: number): Value {
  checkValueDepth(depth);
  budget.spend();
  const copy = (item: Value): Value => deepCopy(item, budget, depth + 1);
  if (value instanceof List) return new List(value.items.map(copy), value.itemType, value.isNil);
  if (!(value instanceof Dict)) return value;
  return new Dict(new Map([...value.entries].map(([key, item]) => [key, copy(item)])), value.itemType, value.isNil);
}
