import { toBytes } from './bytes.js';
import { Fault } from './errors.js';
import type { Token } from './lexer.js';
import { Complex } from './values.js';

const ESCAPE = /\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[^])/g;
const SIMPLE_ESCAPES = new Map(
  Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\\': '\\' }),
);

const INTEGER = /^(?:0x(?:_?[\da-f])+|0b(?:_?[01])+|0o(?:_?[0-7])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/;
const DIGITS = String.raw`\d(?:_?\d)*`;
const DECIMAL = new RegExp(String.raw`^(?:${DIGITS}(?:\.(?:${DIGITS})?)?|\.${DIGITS})(?:e[+-]?${DIGITS})?$`);
const HEX_FLOAT = /^0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)p([+-]?\d+)$/;
const LONGEST_NUMBER = 1000;

export function stringLiteral(token: Token): string {
  const body = toBytes(token.text.slice(1, -1));
  if (token.text.startsWith('`')) return body.replaceAll('\r', '');
  return body.replace(ESCAPE, (escape) => {
    const character = String.fromCodePoint(escapedCode(escape, token));
    return /^\\u/i.test(escape) ? toBytes(character) : character;
  });
}

export function characterLiteral(token: Token): bigint {
  const body = token.text.slice(1, -1);
  if (body.match(ESCAPE)?.[0] === body) return BigInt(escapedCode(body, token));
  if ([...body].length !== 1) throw malformed(token);
  return BigInt(body.codePointAt(0) ?? 0);
}

function escapedCode(escape: string, token: Token): number {
  const letter = escape.charAt(1);
  if (escape.length === 2) {
    const character = letter === token.text.charAt(0) ? letter : SIMPLE_ESCAPES.get(letter);
    if (character === undefined) throw malformed(token);
    return character.charCodeAt(0);
  }
  const code = /\d/.test(letter) ? parseInt(escape.slice(1), 8) : parseInt(escape.slice(2), 16);
  if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) throw malformed(token);
  return code;
}

export function numberLiteral(token: Token): bigint | number | Complex {
  const text = token.text.toLowerCase();
  if (text.length > LONGEST_NUMBER) throw malformed(token);
  if (text.endsWith('i')) {
    const [, real = '0', imaginary = ''] = /^(.*[^ep](?=[+-]))?(.*)i$/.exec(text) ?? [];
    return new Complex(floatOf(real, token), floatOf(imaginary, token));
  }
  const magnitude = text.replace(/^[+-]/, '');
  if (INTEGER.test(magnitude)) {
    const value = BigInt(magnitude.replaceAll('_', '').replace(/^0(?=\d)/, '0o')) * (text.startsWith('-') ? -1n : 1n);
    if (value >= 2n ** 64n || value < -(2n ** 63n)) throw new Fault(`integer overflow: ${text}`, token.offset);
    return value;
  }
  if (!/[.ep]/.test(text)) throw malformed(token);
  return floatOf(text, token);
}

function floatOf(text: string, token: Token): number {
  const value = parseGoFloat(text);
  if (value === undefined) throw malformed(token);
  return value;
}

/** A finite decimal or hexadecimal float, as Go writes them. */
export function parseGoFloat(text: string): number | undefined {
  if (text.length > LONGEST_NUMBER) return undefined;
  const magnitude = text.toLowerCase().replace(/^[+-]/, '');
  const plain = magnitude.replaceAll('_', '');
  const [, whole, fraction = '', exponent] = HEX_FLOAT.exec(plain) ?? [];
  let value = DECIMAL.test(magnitude) ? Number(plain) : NaN;
  if (whole !== undefined) value = parseInt(whole + fraction, 16) * 2 ** (Number(exponent) - 4 * fraction.length);
  if (!Number.isFinite(value)) return undefined;
  return text.startsWith('-') ? -value : value;
}

function malformed(token: Token): Fault {
  return new Fault(toBytes(`malformed ${token.kind}: ${token.text}`), token.offset);
}
