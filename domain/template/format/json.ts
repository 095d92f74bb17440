import { characters, isBrokenCharacter, toBytes, toText } from '../bytes.js';
import { type Budget, checkValueDepth, joinBounded } from '../limits.js';
import { Complex, Dict, integerOf, isNil, isTrue, List, Struct, type Value } from '../values.js';
import { hexDigits } from './quote.js';

/** Go's json.Marshal, or MarshalIndent. What JSON cannot hold gives the empty string, since sprig drops the error. */
export function toJson(root: Value, indent: string, budget: Budget): string {
  let unsupported = false;

  function enclose(open: string, parts: string[], close: string, depth: number): string {
    if (!indent || parts.length === 0) return open + joinBounded(parts, ',') + close;
    const margin = `\n${indent.repeat(depth)}`;
    return open + margin + indent + joinBounded(parts, `,${margin}${indent}`) + margin + close;
  }

  function write(value: Value, depth: number): string {
    checkValueDepth(depth);
    const text = writeByType(value, depth);
    budget.spend();
    budget.spendOnBytes(text.length);
    return text;
  }

  function writeByType(value: Value, depth: number): string {
    const inner = (item: Value): string => write(item, depth + 1);
    const member = ([key, item]: [string, Value]): string => `${inner(key)}:${indent && ' '}${inner(item)}`;
    if (isNil(value)) return 'null';
    if (value instanceof List) return enclose('[', value.items.map(inner), ']', depth);
    if (value instanceof Dict) return enclose('{', value.sorted().map(member), '}', depth);
    if (value instanceof Struct) return enclose('{', members(value).map(member), '}', depth);
    if (typeof value === 'string') return jsonString(value, budget);
    unsupported ||= value instanceof Complex || (typeof value === 'number' && !Number.isFinite(value));
    if (typeof value === 'number' || typeof value === 'boolean') return Object.is(value, -0) ? '-0' : String(value);
    return String(integerOf(value));
  }

  const json = write(root, 0);
  return unsupported ? '' : json;
}

/** Embedded structs are flattened and empty fields left out, except those without a JSON name of their own. */
function members(struct: Struct): [string, Value][] {
  return struct.fields.flatMap(({ name, json, value }): [string, Value][] => {
    if (json === undefined) return value instanceof Struct ? members(value) : [];
    return isTrue(value) || json === name ? [[json, value]] : [];
  });
}

function jsonString(bytes: string, budget: Budget): string {
  budget.spendOnItems(bytes.length);
  const escape = (character: string): string => {
    if (isBrokenCharacter(character)) return '\\ufffd';
    const text = toText(character);
    if (/[<>&\u2028\u2029]/.test(text)) return `\\u${hexDigits(text.charCodeAt(0), 4)}`;
    return toBytes(JSON.stringify(text).slice(1, -1));
  };
  return `"${characters(bytes).map(escape).join('')}"`;
}
