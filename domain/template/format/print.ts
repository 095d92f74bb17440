import { type Budget, checkValueDepth, joinBounded } from '../limits.js';
import { Complex, Dict, isAbsent, List, NilPointer, SizedInt, type Struct, typeOf, type Value } from '../values.js';
import { type Directive, formatFloat, formatInteger, formatString, pad } from './scalars.js';

const DEFAULT: Directive = { verb: 'v', flags: '' };

/** Go's `%v`. */
export function display(value: Value, budget: Budget): string {
  return typeof value === 'string' ? value : formatValue(value, DEFAULT, budget);
}

/** Go's fmt.Sprint, which puts a space between two values unless either is a string. */
export function print(values: readonly Value[], budget: Budget): string {
  const spaced = (i: number): boolean => i > 0 && typeof values[i] !== 'string' && typeof values[i - 1] !== 'string';
  const parts = values.map((value, i) => (spaced(i) ? ' ' : '') + display(value, budget));
  return joinBounded(parts, '');
}

export function formatValue(value: Value, directive: Directive, budget: Budget, depth = 0): string {
  checkValueDepth(depth);
  const text = formatByType(value, directive, budget, depth) ?? mismatch(value, directive, budget);
  budget.spend();
  budget.spendOnBytes(text.length);
  return text;
}

function formatByType(value: Value, directive: Directive, budget: Budget, depth: number): string | undefined {
  const { verb, detail } = directive;
  if (isAbsent(value)) return formatAbsent(directive, depth);
  if (verb === 'T') return formatString(typeOf(value), { ...directive, verb: 's' });
  if (typeof value === 'string') return formatString(value, directive);
  if (typeof value === 'bigint') return formatInteger(value, directive);
  if (typeof value === 'number') return formatFloat(value, directive);
  if (typeof value === 'boolean') return verb === 'v' || verb === 't' ? pad(String(value), directive) : undefined;
  if (value instanceof SizedInt) return formatSizedInt(value, directive);
  if (value instanceof Complex) return formatComplex(value, directive);
  if (value instanceof NilPointer) return formatNilPointer(value, directive);
  // Go prints the memory address for %p, and for a pointer inside another value. Output here must be repeatable.
  if (verb === 'p') return undefined;
  return formatComposite(value, detail, (item) => formatValue(item, directive, budget, depth + 1));
}

function formatAbsent(directive: Directive, depth: number): string | undefined {
  if (directive.verb === 'T') return pad('<nil>', directive);
  if (depth > 0) return directive.detail === '#' ? 'interface {}(nil)' : '<nil>';
  return directive.verb === 'v' ? pad('<nil>', directive) : undefined;
}

function formatSizedInt({ type, value }: SizedInt, directive: Directive): string | undefined {
  const asHex = directive.detail === '#' && type === 'uint8';
  return formatInteger(value, asHex ? { ...directive, verb: 'x', flags: `${directive.flags}#` } : directive);
}

function formatComplex(value: Complex, directive: Directive): string | undefined {
  const real = formatFloat(value.real, directive);
  return real && `(${real}${formatFloat(value.imaginary, { ...directive, flags: `${directive.flags}+` })}i)`;
}

function formatNilPointer(value: NilPointer, directive: Directive): string | undefined {
  if (directive.verb !== 'v') return undefined;
  return directive.detail === '#' ? `(${typeOf(value)})(nil)` : pad('<nil>', directive);
}

function formatComposite(value: List | Dict | Struct, detail: Directive['detail'], show: (v: Value) => string): string {
  const goSyntax = detail === '#';
  const separator = goSyntax ? ', ' : ' ';
  if (value instanceof List || value instanceof Dict) {
    const parts =
      value instanceof List ? value.items.map(show) : value.sorted().map(([key, item]) => `${show(key)}:${show(item)}`);
    const items = joinBounded(parts, separator);
    if (goSyntax) return typeOf(value) + (value.isNil ? '(nil)' : `{${items}}`);
    return value instanceof List ? `[${items}]` : `map[${items}]`;
  }
  const fields = value.fields.map((field) => (detail ? `${field.name}:` : '') + show(field.value));
  return `${value.isPointer ? '&' : ''}${goSyntax ? value.type : ''}{${joinBounded(fields, separator)}}`;
}

function mismatch(value: Value, directive: Directive, budget: Budget): string {
  if (isAbsent(value)) return `%!${directive.verb}(<nil>)`;
  return `%!${directive.verb}(${typeOf(value)}=${formatValue(value, { ...directive, verb: 'v' }, budget)})`;
}
