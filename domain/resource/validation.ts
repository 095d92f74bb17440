import { closest, distance } from 'fastest-levenshtein';
import { stalled, type Problem } from './problem.js';
import { clip, count, listSome } from './text.js';
import { z } from './zod.js';

export type FieldPath = (string | number)[];

export interface FieldIssue {
  path: FieldPath;
  message: string;
}

export type Checked<T> = { ok: true; value: T } | { ok: false; issues: FieldIssue[] };

/** Parses `input`, which stands at `base` in its document, and gives every fault with its path. */
export function checkSchema<S extends z.ZodType>(
  schema: S,
  input: unknown,
  base: FieldPath = [],
): Checked<z.output<S>> {
  const result = schema.safeParse(input, { error: explain });
  if (result.success) return { ok: true, value: result.data };
  const issues = result.error.issues.flatMap((issue): FieldIssue[] => {
    const path = [...base, ...(issue.path as FieldPath)];
    if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => ({ path, message }));
    if (issue.code !== 'unrecognized_keys') return [{ path, message: issue.message }];
    const known = fieldsAt(schema, issue.path);
    return issue.keys.map((key) => ({ path: [...path, key], message: unknownField(key, known) }));
  });
  return { ok: false, issues };
}

export function unknownField(key: string, known: string[]): string {
  if (known.length === 0) return 'unknown field; remove it';
  const fold = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');
  const typed = fold(key.slice(0, 64));
  const folded = known.map(fold);
  const nearest = closest(typed, folded);
  const guess = known[folded.indexOf(nearest)];
  return distance(typed, nearest) <= Math.max(2, nearest.length / 3)
    ? `unknown field; did you mean "${guess}"?`
    : `unknown field; the nearest is "${guess}", of ${listSome(known, 20)}`;
}

function limit(bound: string, amount: number | bigint, origin: string): string {
  const unit = { array: 'item', string: 'character' }[origin];
  return unit ? `must have ${bound} ${count(Number(amount), unit)}` : `must be ${bound} ${amount}`;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'too_big') return limit('at most', issue.maximum, issue.origin);
  if (issue.code === 'too_small') return limit(issue.inclusive ? 'at least' : 'more than', issue.minimum, issue.origin);
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined || issue.input === null) return 'is required';
  if (issue.expected === 'string' && typeof issue.input !== 'object') {
    return `must be text, but YAML read it as a ${typeof issue.input}; put it in quotes`;
  }
  const names: Record<string, string> = {
    array: 'a list',
    object: 'a map',
    record: 'a map',
    int: 'a whole number',
    boolean: 'true or false',
    string: 'text',
  };
  return `must be ${names[issue.expected] ?? `a ${issue.expected}`}, not ${clip(JSON.stringify(issue.input), 60)}`;
}

function fieldsAt(schema: z.core.$ZodType, path: PropertyKey[]): string[] {
  if (schema instanceof z.ZodPipe) return [...fieldsAt(schema.in, path), ...fieldsAt(schema.out, path)];
  if ('innerType' in schema._zod.def) return fieldsAt(schema._zod.def.innerType as z.core.$ZodType, path);
  const [step, ...rest] = path;
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return fieldsAt(schema.valueType, rest);
  if (!(schema instanceof z.ZodObject)) return [];
  if (step === undefined) return Object.keys(schema.shape);
  const field = (schema.shape as Record<PropertyKey, z.core.$ZodType | undefined>)[step];
  return field ? fieldsAt(field, rest) : [];
}

export function formatPath(path: FieldPath): string {
  return path
    .map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${clip(step, 80)}`))
    .join('');
}

export function formatIssue({ path, message }: FieldIssue): string {
  return path.length ? `${formatPath(path)}: ${message}` : message;
}

export function invalidSpec(issues: FieldIssue[]): Problem {
  return stalled('InvalidSpec', listSome(issues.map(formatIssue), 30, '\n'));
}
