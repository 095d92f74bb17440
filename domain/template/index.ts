import { Fault, locate, TemplateError } from './errors.js';
import { evaluate } from './evaluator.js';
import { FUNCTIONS } from './functions/index.js';
import { tokenize } from './lexer.js';
import { LIMITS } from './limits.js';
import { parse } from './parser.js';
import type { Value } from './values.js';

export { dataFromJson, loadData, type StructType } from './data.js';
export { TemplateError } from './errors.js';
export type { Value } from './values.js';

/** Renders to bytes, since a Go template can cut a character in two or decode binary data. */
export type Template = (data: Value) => Buffer;

/** Parses a Go `text/template` with sprig's functions. Parsing and rendering throw `TemplateError`. */
export function compileTemplate(source: string): Template {
  if (Buffer.byteLength(source) > LIMITS.templateBytes) {
    throw new TemplateError('parse', 1, 1, 'the template is larger than 1 MiB, the most that a Secret holds');
  }
  const program = located('parse', source, () => parse(tokenize(source), (name) => FUNCTIONS.has(name)));
  return (data) => located('exec', source, () => Buffer.from(evaluate(program, data), 'latin1'));
}

function located<T>(phase: TemplateError['phase'], source: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof Fault ? locate(error, phase, source) : error;
  }
}
