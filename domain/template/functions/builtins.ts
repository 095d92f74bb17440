import { characters, toHex } from '../bytes.js';
import { Fault } from '../errors.js';
import { display, print } from '../format/print.js';
import { printf } from '../format/printf.js';
import { codeOf, hexDigits, isPrintable } from '../format/quote.js';
import { type Budget, joinBounded } from '../limits.js';
import {
  deepEqual,
  Dict,
  integerOf,
  isAbsent,
  isNil,
  isTrue,
  kindOf,
  List,
  SizedInt,
  Struct,
  typeOf,
  type Value,
} from '../values.js';
import { any, fixed, type FunctionTable, string, type TemplateFunction, variadic } from './signature.js';

const lastArgument = variadic([any], any, (args) => args.at(-1));

const HTML = new Map(
  Object.entries({ '"': '&#34;', "'": '&#39;', '&': '&amp;', '<': '&lt;', '>': '&gt;', '\0': '\xef\xbf\xbd' }),
);

/** The functions of text/template itself. */
export const BUILTINS: FunctionTable = {
  and: { ...lastArgument, stopsAt: false },
  or: { ...lastArgument, stopsAt: true },
  not: fixed([any], ([value]) => !isTrue(value)),
  eq: variadic([any, any], any, ([value, ...others], budget) => others.some((other) => equal(value, other, budget))),
  ne: fixed([any, any], ([a, b], budget) => !equal(a, b, budget)),
  lt: fixed([any, any], ([a, b]) => less(a, b)),
  le: fixed([any, any], ([a, b], budget) => less(a, b) || equal(a, b, budget)),
  gt: fixed([any, any], ([a, b], budget) => !less(a, b) && !equal(a, b, budget)),
  ge: fixed([any, any], ([a, b]) => !less(a, b)),
  len: fixed([any], ([value]) => BigInt(lengthOf(value))),
  index: variadic([any], any, ([collection, ...keys]) => {
    if (isAbsent(collection)) throw new Fault('index of untyped nil');
    return keys.reduce(itemAt, collection);
  }),
  call: variadic([any], any, ([value]) => {
    throw new Fault(`non-function of type ${typeOf(value)}`);
  }),
  print: variadic([], any, print),
  printf: variadic([string], any, ([format, ...args], budget) => printf(format, args, budget)),
  println: variadic([], any, (args, budget) => {
    const parts = args.map((value) => display(value, budget));
    return `${joinBounded(parts, ' ')}\n`;
  }),
  html: escaper((character) => HTML.get(character) ?? character),
  js: escaper((character) => {
    if (/^[\\'"]$/.test(character)) return `\\${character}`;
    const safe = character === '\x7f' || (isPrintable(character) && !/^[<>&=]$/.test(character));
    return safe ? character : `\\u${hexDigits(codeOf(character), 4).toUpperCase()}`;
  }),
  urlquery: escaper((character) => {
    if (character === ' ') return '+';
    return /^[\w.~-]$/.test(character) ? character : toHex(character).toUpperCase().replace(/../g, '%$&');
  }),
};

function escaper(escape: (character: string) => string): TemplateFunction {
  return variadic([], any, (args, budget) => {
    const shown = args.map((value) => value ?? '<no value>');
    const text = print(shown, budget);
    budget.spend(text.length);
    return characters(text).map(escape).join('');
  });
}

function equal(a: Value, b: Value, budget: Budget): boolean {
  const [x, y] = [integerOf(a), integerOf(b)];
  if (x !== undefined && y !== undefined) return x === y;
  if (isAbsent(a) || isAbsent(b)) return isNil(a) && isNil(b);
  if (kindOf(a) !== kindOf(b)) throw incompatible(a, b);
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (!isComparable(b)) throw new Fault(`non-comparable type ${typeOf(b)}`);
  return kindOf(a) === 'ptr' ? a === b : deepEqual(a, b, budget);
}

function isComparable(value: Value): boolean {
  if (value instanceof Struct) return value.isPointer || value.fields.every((field) => isComparable(field.value));
  return !(value instanceof List || value instanceof Dict);
}

function less(a: Value, b: Value): boolean {
  const [x, y] = [integerOf(a) ?? a, integerOf(b) ?? b];
  if (typeof x === 'bigint' && typeof y === 'bigint') return x < y;
  if (typeof x === 'number' && typeof y === 'number') return x < y;
  if (typeof x === 'string' && typeof y === 'string') return x < y;
  throw typeOf(a) === typeOf(b) ? new Fault(`invalid type for comparison: ${typeOf(a)}`) : incompatible(a, b);
}

function incompatible(a: Value, b: Value): Fault {
  return new Fault(`incompatible types for comparison: ${typeOf(a)} and ${typeOf(b)}`);
}

function lengthOf(value: Value): number {
  if (typeof value === 'string') return value.length;
  if (value instanceof List) return value.items.length;
  if (value instanceof Dict) return value.entries.size;
  throw new Fault(`len of type ${typeOf(value)}`);
}

function itemAt(collection: Value, key: Value): Value {
  if (collection instanceof Dict) {
    if (typeof key !== 'string') throw new Fault(`value has type ${typeOf(key)}; should be string`);
    return collection.entries.get(key) ?? (collection.itemType === 'string' ? '' : null);
  }
  if (typeof collection !== 'string' && !(collection instanceof List)) {
    throw new Fault(`can't index item of type ${typeOf(collection)}`);
  }
  const index = integerOf(key);
  if (index === undefined) throw new Fault(`cannot index slice/array with type ${typeOf(key)}`);
  if (index < 0n || index >= lengthOf(collection)) throw new Fault(`index out of range: ${index}`);
  if (collection instanceof List) return collection.items[Number(index)];
  return new SizedInt('uint8', BigInt(collection.charCodeAt(Number(index))));
}
