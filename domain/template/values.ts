import { type Budget, checkValueDepth } from './limits.js';

export const ANY = 'interface {}';

/**
 * Go's values. A `bigint` is an `int` and a `number` a `float64`; strings are in byte form (see bytes.ts).
 * `undefined` is no value at all, such as a missing key, and `null` is a nil held in a map or list: a field of the
 * first is again no value, while a field of the second is an error.
 */
export type Value =
  undefined | null | boolean | bigint | number | string | SizedInt | Complex | List | Dict | Struct | NilPointer;

export class SizedInt {
  constructor(
    readonly type: 'int64' | 'uint8',
    readonly value: bigint,
  ) {}
}

export class Complex {
  constructor(
    readonly real: number,
    readonly imaginary: number,
  ) {}
}

export class List {
  constructor(
    readonly items: readonly Value[],
    readonly itemType = ANY,
    readonly isNil = false,
  ) {}
}

export class Dict {
  constructor(
    readonly entries = new Map<string, Value>(),
    readonly itemType = ANY,
    readonly isNil = false,
  ) {}

  sorted(): [string, Value][] {
    return [...this.entries].sort(([a], [b]) => (a < b ? -1 : 1));
  }
}

export interface Field {
  readonly name: string;
  readonly value: Value;
  /** The key in JSON. A field without one is an embedded struct, whose own fields are promoted. */
  readonly json?: string;
}

export class Struct {
  constructor(
    readonly type: string,
    readonly fields: readonly Field[],
    readonly isPointer = false,
  ) {}

  field(name: string): Field | undefined {
    const own = this.fields.find((field) => field.name === name);
    if (own) return own;
    for (const { json, value } of this.fields) {
      const promoted = json === undefined && value instanceof Struct ? value.field(name) : undefined;
      if (promoted) return promoted;
    }
    return undefined;
  }
}

export class NilPointer {
  constructor(readonly type: string) {}
}

export function isAbsent(value: Value): value is null | undefined {
  return value === undefined || value === null;
}

export function isNil(value: Value): boolean {
  if (value instanceof List || value instanceof Dict) return value.isNil;
  return isAbsent(value) || value instanceof NilPointer;
}

export function integerOf(value: Value): bigint | undefined {
  if (value instanceof SizedInt) return value.value;
  return typeof value === 'bigint' ? value : undefined;
}

export function typeOf(value: Value): string {
  if (isAbsent(value)) return '<nil>';
  if (value instanceof List) return `[]${value.itemType}`;
  if (value instanceof Dict) return `map[string]${value.itemType}`;
  if (value instanceof NilPointer) return `*${value.type}`;
  if (value instanceof Struct) return value.isPointer ? `*${value.type}` : value.type;
  return kindOf(value);
}

export function kindOf(value: Value): string {
  if (isAbsent(value)) return 'invalid';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'number') return 'float64';
  if (value instanceof SizedInt) return value.type;
  if (value instanceof Complex) return 'complex128';
  if (value instanceof List) return 'slice';
  if (value instanceof Dict) return 'map';
  return value instanceof Struct && !value.isPointer ? 'struct' : 'ptr';
}

export function isTrue(value: Value): boolean {
  if (value instanceof List) return value.items.length > 0;
  if (value instanceof Dict) return value.entries.size > 0;
  if (value instanceof SizedInt) return value.value !== 0n;
  if (value instanceof Complex) return value.real !== 0 || value.imaginary !== 0;
  if (typeof value === 'number') return value !== 0;
  return !(value instanceof NilPointer) && Boolean(value);
}

/** Go's reflect.DeepEqual: types count, so an `int` never equals an `int64`. */
export function deepEqual(a: Value, b: Value, budget: Budget, depth = 0): boolean {
  checkValueDepth(depth);
  budget.spendOnItems(1);
  if (typeof a === 'string') budget.spendOnBytes(a.length);
  if (a === b) return true;
  if (typeOf(a) !== typeOf(b) || isNil(a) !== isNil(b)) return false;
  const same = (x: Value, y: Value): boolean => deepEqual(x, y, budget, depth + 1);
  if (a instanceof List && b instanceof List) {
    return a.items.length === b.items.length && a.items.every((item, i) => same(item, b.items[i]));
  }
  if (a instanceof Dict && b instanceof Dict) {
    budget.spendOnItems(a.entries.size);
    const inBoth = ([key, item]: [string, Value]): boolean => b.entries.has(key) && same(item, b.entries.get(key));
    return a.entries.size === b.entries.size && [...a.entries].every(inBoth);
  }
  if (a instanceof Struct && b instanceof Struct) return a.fields.every((f, i) => same(f.value, b.fields[i]?.value));
  if (a instanceof Complex && b instanceof Complex) return a.real === b.real && a.imaginary === b.imaginary;
  if (a instanceof SizedInt && b instanceof SizedInt) return a.value === b.value;
  return isNil(a);
}
