import { characters, fromCodePoint, toHex } from '../bytes.js';
import { formatMagnitude } from './floats.js';
import { canBackquote, isPrintable, quote } from './quote.js';

/** One `%` directive. Each formatter answers `undefined` when the verb does not suit its type. */
export interface Directive {
  readonly verb: string;
  readonly flags: string;
  readonly width?: number;
  readonly precision?: number;
  /** `%+v` shows field names and `%#v` Go syntax. The flag then has no other meaning, and is not in `flags`. */
  readonly detail?: '+' | '#';
}

export function pad(text: string, { flags, width }: Directive, allowZeros = true): string {
  if (!width) return text;
  const missing = Math.max(width - characters(text).length, 0);
  if (flags.includes('-')) return text + ' '.repeat(missing);
  return (allowZeros && flags.includes('0') ? '0' : ' ').repeat(missing) + text;
}

export function formatString(value: string, directive: Directive): string | undefined {
  const { verb, flags, precision, detail } = directive;
  if (verb === 'x' || verb === 'X') {
    const prefix = flags.includes('#') && value && precision !== 0 ? '0x' : '';
    const hex = toHex(value.slice(0, precision));
    const text = prefix + (flags.includes(' ') ? hex.replace(/..(?!$)/g, `$& ${prefix}`) : hex);
    return pad(verb === 'X' ? text.toUpperCase() : text, directive);
  }
  const text = precision === undefined ? value : characters(value).slice(0, precision).join('');
  if (verb === 'q' || detail === '#') {
    const raw = flags.includes('#') && canBackquote(text);
    return pad(raw ? `\`${text}\`` : quote(text, '"', flags.includes('+')), directive);
  }
  return verb === 's' || verb === 'v' ? pad(text, directive) : undefined;
}

const BASES = new Map(Object.entries({ v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }));

export function formatInteger(value: bigint, directive: Directive): string | undefined {
  const { verb, flags, width = 0, precision } = directive;
  if (verb === 'c') return pad(fromCodePoint(value), directive);
  if (verb === 'q') return pad(quote(fromCodePoint(value), "'", flags.includes('+')), directive);
  if (verb === 'U') return pad(unicodeName(value, directive), directive, false);
  const base = BASES.get(verb);
  if (!base) return undefined;
  if (precision === 0 && value === 0n) return pad('', directive, false);
  const sign = signOf(value < 0n, flags);
  const fill = precision ?? (fillsWithZeros(flags) ? width - sign.length : 0);
  let digits = (value < 0n ? -value : value).toString(base).padStart(fill, '0');
  if (flags.includes('#') && base === 8) digits = digits.replace(/^0?/, '0');
  else if (flags.includes('#') && base !== 10) digits = (base === 2 ? '0b' : '0x') + digits;
  if (verb === 'O') digits = `0o${digits}`;
  return pad(sign + (verb === 'X' ? digits.toUpperCase() : digits), directive, false);
}

function unicodeName(value: bigint, { flags, precision = 0 }: Directive): string {
  const digits = BigInt.asUintN(64, value).toString(16).toUpperCase();
  const shown = flags.includes('#') && value >= 0n && value <= 0x10ffffn && isPrintable(fromCodePoint(value));
  return `U+${digits.padStart(Math.max(precision, 4), '0')}${shown ? ` '${fromCodePoint(value)}'` : ''}`;
}

export function formatFloat(value: number, directive: Directive): string | undefined {
  const { verb, flags, width = 0 } = directive;
  if (!/^[vbeEfFgGxX]$/.test(verb)) return undefined;
  const sign = signOf(value < 0 || Object.is(value, -0), flags);
  if (Number.isNaN(value)) return pad(`${sign}NaN`, directive, false);
  if (!Number.isFinite(value)) return pad(`${sign || '+'}Inf`, directive, false);
  const form = verb === 'v' ? 'g' : verb.toLowerCase();
  const precision = directive.precision ?? (form === 'e' || form === 'f' ? 6 : undefined);
  let digits = formatMagnitude(Math.abs(value), form, precision);
  if (flags.includes('#') && form !== 'b') {
    digits = withPoint(digits, form === 'g' || verb === 'x' ? (precision ?? 6) : 0);
  }
  if (verb !== 'v' && verb !== form) digits = digits.toUpperCase();
  return pad(sign + digits.padStart(fillsWithZeros(flags) ? width - sign.length : 0, '0'), directive, false);
}

/** The `#` flag: always a decimal point, and trailing zeros up to the given number of significant digits. */
function withPoint(text: string, significant: number): string {
  const exponentAt = text.search(/[ep][+-]/);
  const number = exponentAt < 0 ? text : text.slice(0, exponentAt);
  const present = number === '0' ? 1 : number.replace('.', '').replace(/^0+/, '').length;
  const zeros = '0'.repeat(Math.max(significant - present, 0));
  return `${number}${number.includes('.') ? '' : '.'}${zeros}${text.slice(number.length)}`;
}

function fillsWithZeros(flags: string): boolean {
  return flags.includes('0') && !flags.includes('-');
}

function signOf(negative: boolean, flags: string): string {
  if (negative) return '-';
  if (flags.includes('+')) return '+';
  return flags.includes(' ') ? ' ' : '';
}
