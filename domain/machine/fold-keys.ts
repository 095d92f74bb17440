import { isPlainMap } from '../resource/json.js';
import type { FieldPath } from '../resource/validation.js';
import { z } from '../resource/zod.js';

interface Folded {
  folded: unknown;
  /** Keys that the schema does not have, each with those that it has in that place. */
  unknown: { path: FieldPath; known: string[] }[];
  /** Paths of keys that appear in two spellings. */
  repeated: FieldPath[];
}

/**
 * Reads a value as Go's JSON decoder does, which is how existing Machines were written: keys match in any letter
 * case, and null or an empty string means "not set". Keys come out in the schema's spelling.
 */
export function foldKeys(value: unknown, schema: z.ZodType): Folded {
  const unknown: Folded['unknown'] = [];
  const repeated: FieldPath[] = [];

  function fold(item: unknown, type: unknown, path: FieldPath): unknown {
    if (type instanceof z.ZodOptional || type instanceof z.ZodDefault) return fold(item, type.unwrap(), path);
    if (type instanceof z.ZodArray && Array.isArray(item)) {
      return item.map((element, index) => fold(element, type.element, [...path, index]));
    }
    if (!(type instanceof z.ZodObject) || !isPlainMap(item)) return item;

    const fields = new Map<string, unknown>();
    const known = Object.keys(type.shape);
    for (const [written, field] of Object.entries(item)) {
      const key = known.find((name) => name.toLowerCase() === written.toLowerCase());
      if (key === undefined) unknown.push({ path: [...path, written], known });
      else if (field === null || field === '') continue;
      else if (fields.has(key)) repeated.push([...path, key]);
      else fields.set(key, fold(field, type.shape[key], [...path, key]));
    }
    return Object.fromEntries(fields);
  }

  return { folded: fold(value, schema, []), unknown, repeated };
}
