import { z } from 'zod';

interface Folded {
  folded: unknown;
  /** Paths of keys that the schema does not have. */
  unknown: string[];
  /** Paths of keys that appear in two spellings. */
  repeated: string[];
}

/**
 * Reads a value as Go's JSON decoder does, which is how existing Machines were written: keys match in any letter
 * case, and null or an empty string means "not set". Keys come out in the schema's spelling.
 */
export function foldKeys(value: unknown, schema: z.ZodType): Folded {
  const unknown: string[] = [];
  const repeated: string[] = [];

  function fold(item: unknown, type: unknown, path: string): unknown {
    if (type instanceof z.ZodOptional || type instanceof z.ZodDefault) return fold(item, type.unwrap(), path);
    if (type instanceof z.ZodArray && Array.isArray(item)) {
      return item.map((element, index) => fold(element, type.element, `${path}[${index}]`));
    }
    if (!(type instanceof z.ZodObject) || typeof item !== 'object' || item === null || Array.isArray(item)) return item;

    const fields = new Map<string, unknown>();
    const pathOf = (key: string): string => (path ? `${path}.${key}` : key);
    for (const [written, field] of Object.entries(item)) {
      const key = Object.keys(type.shape).find((name) => name.toLowerCase() === written.toLowerCase());
      if (key === undefined) unknown.push(pathOf(written));
      else if (field === null || field === '') continue;
      else if (fields.has(key)) repeated.push(pathOf(key));
      else fields.set(key, fold(field, type.shape[key], pathOf(key)));
    }
    return Object.fromEntries(fields);
  }

  return { folded: fold(value, schema, ''), unknown, repeated };
}
