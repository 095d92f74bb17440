import { toBytes } from './bytes.js';
import { LIMITS } from './limits.js';
import { Dict, List, NilPointer, Struct, type Value } from './values.js';

/** The Go type that a piece of plain data is loaded into. */
export type DataType =
  | 'string'
  | 'int'
  | 'bool'
  | 'string map'
  | StructType
  | { readonly listOf: 'string' | StructType }
  | { readonly pointerTo: StructType };

export interface StructType {
  readonly name: string;
  /** Each is the name in templates, the key in JSON and the type, `string` if left out; or an embedded struct. */
  readonly fields: readonly (readonly [string, string, DataType?] | StructType)[];
}

/** Loads data that has already been validated. What is absent becomes Go's zero value. */
export function loadData(type: DataType, data: unknown): Value {
  const absent = data === undefined || data === null;
  if (type === 'string') return typeof data === 'string' ? toBytes(data) : '';
  if (type === 'int') return typeof data === 'number' ? BigInt(data) : 0n;
  if (type === 'bool') return data === true;
  if (type === 'string map') {
    const entries = Object.entries(data ?? {}).map(([key, item]) => [toBytes(key), loadData('string', item)] as const);
    return new Dict(new Map(entries), 'string', absent);
  }
  if ('listOf' in type) {
    const items = Array.isArray(data) ? data.map((item) => loadData(type.listOf, item)) : [];
    return new List(items, type.listOf === 'string' ? 'string' : type.listOf.name, absent);
  }
  if ('pointerTo' in type) return absent ? new NilPointer(type.pointerTo.name) : loadStruct(type.pointerTo, data, true);
  return loadStruct(type, data, false);
}

function loadStruct(type: StructType, data: unknown, isPointer: boolean): Struct {
  const record = (data ?? {}) as Record<string, unknown>;
  const fields = type.fields.map((field) => {
    if ('fields' in field) return { name: field.name.replace(/^.*\./, ''), value: loadStruct(field, data, false) };
    const [name, json, fieldType = 'string'] = field;
    return { name, json, value: loadData(fieldType, record[json]) };
  });
  return new Struct(type.name, fields, isPointer);
}

/** Objects become maps, whole numbers ints and `null` nil. Throws `SyntaxError` for anything but JSON. */
export function dataFromJson(json: string): Value {
  JSON.parse(json);
  // JSON.parse rounds integers above 2^53, so numbers pass through it as text: "n12" is a number, "s12" a string.
  const tagged = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    token.startsWith('"') ? `"s${token.slice(1)}` : `"n${token}"`,
  );
  return untag(JSON.parse(tagged), 0);
}

function untag(data: unknown, depth: number): Value {
  if (depth > LIMITS.nesting) throw new SyntaxError(`the data is more than ${LIMITS.nesting} levels deep`);
  if (data === null || typeof data === 'boolean') return data;
  if (typeof data === 'string') return data.startsWith('s') ? toBytes(data.slice(1)) : numberFrom(data.slice(1));
  if (Array.isArray(data)) return new List(data.map((item) => untag(item, depth + 1)));
  const entries = Object.entries(data as object);
  return new Dict(new Map(entries.map(([key, item]) => [toBytes(key.slice(1)), untag(item, depth + 1)])));
}

function numberFrom(text: string): bigint | number {
  const float = Number(text);
  if (!Number.isInteger(float)) return float;
  const whole = BigInt(/^-?\d+$/.test(text) ? text : float);
  return BigInt.asIntN(64, whole) === whole ? whole : float;
}
