import { Fault } from '../errors.js';
import { display } from '../format/print.js';
import type { Budget } from '../limits.js';
import { parseGoFloat } from '../literals.js';
import { integerOf, List, SizedInt, type Value } from '../values.js';
import { any, fixed, float, type FunctionTable, int, string, type TemplateFunction, variadic } from './signature.js';

const LARGEST = 2n ** 63n - 1n;
const SMALLEST = -(2n ** 63n);

const max = fold((a, b) => (b > a ? b : a));

export const NUMBERS: FunctionTable = {
  add: variadic([], any, (values) => int64(values.map(toInteger).reduce((a, b) => a + b, 0n))),
  add1: fixed([any], ([value]) => int64(toInteger(value) + 1n)),
  sub: fixed([any, any], ([a, b]) => int64(toInteger(a) - toInteger(b))),
  mul: fold((a, b) => BigInt.asIntN(64, a * b)),
  div: fixed([any, any], ([a, b]) => int64(toInteger(a) / divisor(b))),
  mod: fixed([any, any], ([a, b]) => int64(toInteger(a) % divisor(b))),
  max,
  biggest: max,
  min: fold((a, b) => (b < a ? b : a)),
  ceil: fixed([any], ([value]) => Math.ceil(toFloat(value))),
  floor: fixed([any], ([value]) => Math.floor(toFloat(value))),
  round: variadic([any, int], float, ([value, places, threshold = 0.5]) => {
    const scale = 10 ** Number(places);
    const scaled = toFloat(value) * scale;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),
  int: fixed([any], ([value]) => toInteger(value)),
  int64: fixed([any], ([value]) => int64(toInteger(value))),
  float64: fixed([any], ([value]) => toFloat(value)),
  // Sprig drops the error of strconv.Atoi and keeps its result, which for a number too large is the nearest that fits.
  atoi: fixed([string], ([text]) => clamp(decimal(text))),
  toDecimal: fixed([any], ([value], budget) => {
    const [, sign, digits = '0'] = /^([+-]?)0*([0-7]{1,21})$/.exec(display(value, budget)) ?? [];
    return int64(BigInt(`0o${digits}`) * (sign === '-' ? -1n : 1n));
  }),
  until: fixed([int], ([count], budget) => sequence(0n, count, count < 0n ? -1n : 1n, budget)),
  untilStep: fixed([int, int, int], ([start, stop, step], budget) => sequence(start, stop, step, budget)),
};

/** Sprig's conversion: whatever is not a number counts as 0, and text is always read in base 10. */
export function toInteger(value: Value): bigint {
  if (typeof value === 'boolean') return BigInt(value);
  if (typeof value === 'number') return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : SMALLEST;
  if (typeof value !== 'string') return integerOf(value) ?? 0n;
  const number = decimal(value);
  return clamp(number) === number ? number : 0n;
}

function toFloat(value: Value): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string') return Number(toInteger(value));
  if (/^[+-]?inf(inity)?$/i.test(value)) return value.startsWith('-') ? -Infinity : Infinity;
  return /^nan$/i.test(value) ? NaN : (parseGoFloat(value) ?? 0);
}

function decimal(text: string): bigint {
  // Twenty digits are already out of range, so the rest need not be read.
  return /^[+-]?\d+$/.test(text) ? BigInt(text.replace(/^([+-]?)0*(?=\d)/, '$1').slice(0, 21)) : 0n;
}

function clamp(value: bigint): bigint {
  if (value > LARGEST) return LARGEST;
  return value < SMALLEST ? SMALLEST : value;
}

function int64(value: bigint): SizedInt {
  return new SizedInt('int64', BigInt.asIntN(64, value));
}

function divisor(value: Value): bigint {
  const number = toInteger(value);
  if (number === 0n) throw new Fault('integer divide by zero');
  return number;
}

function fold(combine: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return variadic([any], any, (values) => int64(values.map(toInteger).reduce(combine)));
}

function sequence(start: bigint, stop: bigint, step: bigint, budget: Budget): List {
  const items: bigint[] = [];
  for (let i = start; step > 0n ? i < stop : step < 0n && i > stop; i += step) {
    budget.spend();
    items.push(i);
  }
  return new List(items, 'int');
}
