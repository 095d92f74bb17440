import { characters, isBrokenCharacter, toHex, toText } from '../bytes.js';

const ESCAPES = new Map(
  Object.entries({ '\x07': 'a', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v', '\\': '\\' }),
);

export function isPrintable(character: string): boolean {
  return /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]$/u.test(toText(character));
}

export function codeOf(character: string): number {
  return toText(character).codePointAt(0) ?? 0;
}

export function hexDigits(code: number, width: number): string {
  return code.toString(16).padStart(width, '0');
}

/** A Go string or character literal. */
export function quote(bytes: string, mark = '"', asciiOnly = false): string {
  const escape = (character: string): string => {
    const simple = character === mark ? mark : ESCAPES.get(character);
    if (simple) return `\\${simple}`;
    if (character.length === 1) return character >= ' ' && character <= '~' ? character : `\\x${toHex(character)}`;
    if (!asciiOnly && isPrintable(character)) return character;
    const code = codeOf(character);
    return code > 0xffff ? `\\U${hexDigits(code, 8)}` : `\\u${hexDigits(code, 4)}`;
  };
  return mark + characters(bytes).map(escape).join('') + mark;
}

export function canBackquote(bytes: string): boolean {
  const fits = (c: string): boolean => (c >= ' ' || c === '\t') && !['`', '\x7f', '\xef\xbb\xbf'].includes(c);
  return characters(bytes).every((character) => fits(character) && !isBrokenCharacter(character));
}
