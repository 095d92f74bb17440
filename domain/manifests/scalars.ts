// kubectl reads YAML 1.1 without base 60, so a MAC of digits stays text, and it leaves timestamps as they are written.
export type ScalarValue = string | number | boolean | null;

const WORDS = new Map<string, ScalarValue>(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, ' ~ null Null NULL'],
      [NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word) => [word, value] as const)),
);

const INTEGER = /^([-+]?)(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;

/** The exact value of text that kubectl reads as a 64-bit integer. */
export function integerIn(text: string): bigint | undefined {
  const [, sign, digits] = (/^[-+\d]/.test(text) && text.length < 200 && INTEGER.exec(text.replaceAll('_', ''))) || [];
  if (!digits) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  if (sign === '-') return size <= 2n ** 63n ? -size : undefined;
  return size < 2n ** (sign ? 63n : 64n) ? size : undefined;
}

function floatIn(text: string): number | undefined {
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return undefined;
  const digits = text.replaceAll('_', '');
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

/** The value of a scalar that is written without quotes. */
export function resolvePlain(text: string): ScalarValue {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  const integer = integerIn(text);
  return integer === undefined ? (floatIn(text) ?? text) : Number(integer);
}

/** JSON keys are text. kubectl prints a key that is a fraction as Go prints a 32-bit float. */
export function keyText(value: string | number | boolean, written: string): string {
  if (typeof value !== 'number') return String(value);
  const integer = integerIn(written);
  if (integer !== undefined) return String(integer);
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : single > 0 ? '.inf' : '-.inf';
  if (Object.is(single, -0)) return '-0';
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  const exponential = shortest !== 0 && (Math.abs(shortest) < 1e-4 || Math.abs(shortest) >= 1e6);
  return exponential ? shortest.toExponential().replace(/(?<=e[-+])\d$/, '0$&') : String(shortest);
}
