import { characters, toBytes, toText } from '../bytes.js';
import { Fault } from '../errors.js';
import { display } from '../format/print.js';
import { quote } from '../format/quote.js';
import { type Budget, checkStringSize, joinBounded } from '../limits.js';
import { Dict, isAbsent, List, type Value } from '../values.js';
import { any, fixed, type FunctionTable, int, string, type TemplateFunction, variadic } from './signature.js';

const isSpace = (character: string): boolean => /^\p{White_Space}$/u.test(toText(character));

const trimAll = fixed([string, string], ([cutset, text], budget) => {
  const cut = new Set(split(cutset, '', budget));
  return trimWhile(text, (character) => cut.has(character), budget);
});

export const STRINGS: FunctionTable = {
  upper: changeCase(/[^]/gu, upper),
  lower: changeCase(/[^]/gu, lower),
  title: changeCase(/(?<=^|[^\w\u0080-\u{10ffff}]|\p{White_Space})\p{Ll}/gu, upper),
  untitle: changeCase(/(?<=^|\p{White_Space})\p{Lu}/gu, lower),
  trim: fixed([string], ([text], budget) => trimWhile(text, isSpace, budget)),
  trimAll,
  trimall: trimAll,
  trimPrefix: fixed([string, string], ([prefix, text]) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: fixed([string, string], ([end, text]) => (end && text.endsWith(end) ? text.slice(0, -end.length) : text)),
  nospace: fixed([string], ([text]) => toBytes(toText(text).replace(/\p{White_Space}+/gu, ''))),
  contains: fixed([string, string], ([part, text]) => text.includes(part)),
  hasPrefix: fixed([string, string], ([prefix, text]) => text.startsWith(prefix)),
  hasSuffix: fixed([string, string], ([suffix, text]) => text.endsWith(suffix)),
  repeat: fixed([int, string], ([count, text]) => repeat(text, count)),
  trunc: fixed([int, string], ([size, text]) => (size < 0n ? text.slice(Number(size)) : text.slice(0, Number(size)))),
  abbrev: fixed([int, string], ([width, text]) =>
    width < 4n || text.length <= width ? text : `${text.slice(0, Number(width) - 3)}...`,
  ),
  substr: fixed([int, int, string], ([start, end, text]) => {
    const from = start < 0n ? 0 : Number(start);
    const to = start >= 0n && (end < 0n || end > text.length) ? text.length : Number(end);
    if (from > to || to > text.length) throw new Fault(`slice bounds out of range [${from}:${to}]`);
    return text.slice(from, to);
  }),
  replace: fixed([string, string, string], ([old, replacement, text], budget) => {
    const parts = split(text, old, budget);
    return joinBounded(old ? parts : ['', ...parts, ''], replacement);
  }),
  plural: fixed([string, string, int], ([one, many, count]) => (count === 1n ? one : many)),
  indent: fixed([int, string], ([spaces, text], budget) => indent(spaces, text, budget)),
  nindent: fixed([int, string], ([spaces, text], budget) => `\n${indent(spaces, text, budget)}`),
  cat: joinWithSpaces((text) => text),
  quote: joinWithSpaces(quote),
  squote: joinWithSpaces((text) => `'${text}'`),
  toString: fixed([any], ([value], budget) => display(value, budget)),
  toStrings: fixed([any], ([value], budget) => new List(toStrings(value, budget), 'string')),
  join: fixed([string, any], ([separator, value], budget) => joinBounded(toStrings(value, budget), separator)),
  sortAlpha: fixed([any], ([value], budget) => {
    const texts = value instanceof List ? toStrings(value, budget) : [display(value, budget)];
    return new List(texts.sort(), 'string');
  }),
  splitList: fixed([string, string], ([separator, text], budget) => new List(split(text, separator, budget), 'string')),
  split: fixed([string, string], ([separator, text], budget) => numbered(split(text, separator, budget), budget)),
  splitn: fixed([string, int, string], ([separator, limit, text], budget) => {
    const parts = limit === 0n ? [] : split(text, separator, budget);
    if (limit > 0n && parts.length > limit) parts.push(parts.splice(Number(limit) - 1).join(separator));
    return numbered(parts, budget);
  }),
};

// Go maps one character to one character: "ß" stays, where JavaScript would write "SS".
function upper(character: string): string {
  const changed = character.toUpperCase();
  return changed.length === character.length ? changed : character;
}

function lower(character: string): string {
  return [...character.toLowerCase()][0] ?? character;
}

function changeCase(where: RegExp, change: (character: string) => string): TemplateFunction {
  return fixed([string], ([text], budget) => {
    budget.spendOnItems(text.length);
    return toBytes(toText(text).replace(where, change));
  });
}

function trimWhile(text: string, isCut: (character: string) => boolean, budget: Budget): string {
  const all = split(text, '', budget);
  const isKept = (character: string): boolean => !isCut(character);
  return all.slice(all.findIndex(isKept), all.findLastIndex(isKept) + 1).join('');
}

function repeat(text: string, count: bigint): string {
  if (count < 0n) throw new Fault('negative repeat count');
  checkStringSize(text.length * Number(count));
  return text && text.repeat(Number(count));
}

function indent(spaces: bigint, text: string, budget: Budget): string {
  const margin = repeat(' ', spaces);
  return margin + joinBounded(split(text, '\n', budget), `\n${margin}`);
}

function split(text: string, separator: string, budget: Budget): string[] {
  const parts = separator ? text.split(separator) : characters(text);
  budget.spendOnItems(parts.length);
  return parts;
}

function numbered(parts: string[], budget: Budget): Dict {
  budget.spend(parts.length);
  return new Dict(new Map(parts.map((part, i) => [`_${i}`, part])), 'string');
}

function toStrings(value: Value, budget: Budget): string[] {
  const items = value instanceof List ? value.items : [value];
  budget.spend(items.length);
  const texts = items.filter((item) => !isAbsent(item)).map((item) => display(item, budget));
  for (const text of texts) budget.spendOnBytes(text.length);
  return texts;
}

function joinWithSpaces(decorate: (text: string) => string): TemplateFunction {
  return variadic([], any, (values, budget) => {
    const texts = toStrings(new List(values), budget);
    for (const text of texts) budget.spendOnItems(text.length);
    const decorated = texts.map((text) => decorate(text));
    return joinBounded(decorated, ' ');
  });
}
