import { toBytes } from './bytes.js';
import { Fault } from './errors.js';

export type TokenKind =
  | 'text'
  | 'open'
  | 'close'
  | 'space'
  | 'string'
  | 'character'
  | 'number'
  | 'field'
  | 'dot'
  | 'variable'
  | 'word'
  | 'symbol'
  | 'end of file';

export interface Token {
  readonly kind: TokenKind;
  readonly text: string;
  readonly offset: number;
}

const SPACE = ' \t\r\n';
const LEFT_TRIM = /-[ \t\r\n]/y;
const CLOSE = /[ \t\r\n]+-\}\}[ \t\r\n]*|\}\}/y;
const CLOSE_AFTER_COMMENT = /[ \t\r\n]-\}\}[ \t\r\n]*|\}\}/y;
const AFTER_NAME = /[ \t\r\n.,|:()]|\}\}|$/y;
const NAME = String.raw`[\p{L}\p{Nd}_]`;
const MAGNITUDE = String.raw`(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)${NAME}*`;

// Tried in order.
const IN_ACTION: readonly [TokenKind, RegExp][] = [
  ['close', CLOSE],
  ['space', /[ \t\r\n]+/y],
  ['symbol', /:=|[=|(),]/y],
  ['string', /"(?:[^"\\\n]|\\[^\n])*"|`[^`]*`/y],
  ['character', /'(?:[^'\\\n]|\\[^\n])*'/y],
  ['number', new RegExp(String.raw`(?:[+-]|(?=\.?\d))${MAGNITUDE}(?:[+-]${MAGNITUDE})?`, 'uy')],
  ['field', new RegExp(String.raw`\.${NAME}+`, 'uy')],
  ['dot', /\./y],
  ['variable', new RegExp(String.raw`\$${NAME}*`, 'uy')],
  ['word', new RegExp(`${NAME}+`, 'uy')],
];
const NAMES = new Set<TokenKind>(['field', 'dot', 'variable', 'word']);
const UNTERMINATED = new Map([
  ['"', 'unterminated quoted string'],
  ['`', 'unterminated raw quoted string'],
  ["'", 'unterminated character constant'],
]);

/** Splits a template into tokens. Trim markers are applied and comments dropped here. */
export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  let offset = 0;
  while (offset < source.length) {
    const found = source.indexOf('{{', offset);
    const open = found < 0 ? source.length : found;
    const trims = matchAt(LEFT_TRIM, source, open + 2) !== undefined;
    let textEnd = open;
    while (trims && textEnd > offset && SPACE.includes(source.charAt(textEnd - 1))) textEnd--;
    if (textEnd > offset) tokens.push({ kind: 'text', text: source.slice(offset, textEnd), offset });
    if (found < 0) break;
    const inside = open + (trims ? 4 : 2);
    offset = source.startsWith('/*', inside) ? skipComment(source, inside) : readAction(source, open, inside, tokens);
  }
  tokens.push({ kind: 'end of file', text: '', offset: source.length });
  return tokens;
}

function skipComment(source: string, start: number): number {
  const end = source.indexOf('*/', start + 2);
  if (end < 0) throw new Fault('unclosed comment', start);
  const close = matchAt(CLOSE_AFTER_COMMENT, source, end + 2);
  if (close === undefined) throw new Fault('comment ends before closing delimiter', end);
  return end + 2 + close.length;
}

function readAction(source: string, open: number, inside: number, tokens: Token[]): number {
  tokens.push({ kind: 'open', text: '{{', offset: open });
  for (let offset = inside; offset < source.length;) {
    const token = readToken(source, offset);
    tokens.push(token);
    offset += token.text.length;
    if (token.kind === 'close') return offset;
    if (NAMES.has(token.kind) && matchAt(AFTER_NAME, source, offset) === undefined) throw badCharacter(source, offset);
  }
  throw new Fault('unclosed action', open);
}

function readToken(source: string, offset: number): Token {
  for (const [kind, pattern] of IN_ACTION) {
    const text = matchAt(pattern, source, offset);
    if (text) return { kind, text, offset };
  }
  const unterminated = UNTERMINATED.get(source.charAt(offset));
  throw unterminated ? new Fault(unterminated, offset) : badCharacter(source, offset);
}

function badCharacter(source: string, offset: number): Fault {
  const code = source.codePointAt(offset) ?? 0;
  const name = `U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
  return new Fault(toBytes(`bad character ${name} ${JSON.stringify(String.fromCodePoint(code))} in action`), offset);
}

function matchAt(pattern: RegExp, source: string, offset: number): string | undefined {
  pattern.lastIndex = offset;
  return pattern.exec(source)?.[0];
}
