import { CST, Lexer } from 'yaml';
import { MAX_DEPTH } from './limits.js';

const MARKERS: string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
const NESTING: Record<string, number> = {
  'flow-map-start': 1,
  'flow-seq-start': 1,
  'flow-map-end': -1,
  'flow-seq-end': -1,
};

// Each repair reads the document again, so a large one gets few.
const MOST_CHARACTERS_READ = 4_000_000;

/**
 * Inside brackets and quotes kubectl ignores indentation, as in JSON that is pasted into YAML. The standard does not,
 * so such lines are indented here, which changes neither their meaning nor their numbers.
 */
export function indentContinuations(text: string): string {
  for (let read = text.length; read <= MOST_CHARACTERS_READ; read += text.length) {
    const start = startOfCutValue(text);
    const length = start === undefined ? undefined : lengthOfValue(text.slice(start));
    if (start === undefined || length === undefined) break;
    const lineStart = text.lastIndexOf('\n', start) + 1;
    const indent = ' '.repeat(Math.min(start - lineStart, 4 * MAX_DEPTH) + 1);
    const value = text.slice(start, start + length);
    if (value.split('\n').length * indent.length > MOST_CHARACTERS_READ || !value.includes('\n')) break;
    text = text.slice(0, start) + value.replaceAll('\n', `\n${indent}`) + text.slice(start + length);
  }
  return text;
}

interface Lexeme {
  start: number;
  end: number;
  /** How many brackets are open after it. */
  depth: number;
  /** The lexer gave up on a bracket or quote here. */
  isCut: boolean;
}

function* lexemesOf(text: string): Generator<Lexeme> {
  let end = 0;
  let depth = 0;
  let previous = '';
  for (const source of new Lexer().lex(text)) {
    const type = previous === CST.SCALAR ? 'scalar' : (CST.tokenType(source) ?? '');
    const start = end;
    previous = source;
    end += MARKERS.includes(source) ? 0 : source.length;
    depth += NESTING[type] ?? 0;
    if (depth > MAX_DEPTH) return;
    const isOpenQuote =
      type.endsWith('quoted-scalar') && !/^(?:"[^]*(?<!\\)(\\\\)*"|'[^]*(?<!')('')*'|''+)$/.test(source);
    yield { start, end, depth, isCut: source === CST.FLOW_END || isOpenQuote };
  }
}

function startOfCutValue(text: string): number | undefined {
  let outermost = 0;
  let depthBefore = 0;
  for (const { start, depth, isCut } of lexemesOf(text)) {
    if (depthBefore === 0) outermost = start;
    if (isCut) return outermost;
    depthBefore = depth;
  }
  return undefined;
}

/** At the start of a text no indentation is asked for, so the value is read to its true end, if it has one. */
function lengthOfValue(text: string): number | undefined {
  for (const { end, depth, isCut } of lexemesOf(text)) {
    if (isCut) break;
    if (depth === 0 && end > 0) return end;
  }
  return undefined;
}
