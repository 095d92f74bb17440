import type { ScalarTag, SchemaOptions } from 'yaml';

export const STANDARD_TAG = 'tag:yaml.org,2002:';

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

/** Go's spelling of numbers, which is that of no version of YAML. What only looks like a number stays text. */
function numberIn(text: string): number | string {
  const integer = integerIn(text);
  if (integer !== undefined) return Number(integer);
  const digits = text.startsWith('.') && !FRACTION.test(text) ? '' : text.replaceAll('_', '');
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

const isKept = ({ tag, test }: Pick<ScalarTag, 'tag' | 'test'>): boolean =>
  /:(map|seq|str|null|bool)$/.test(tag) || test?.test('.inf') === true;

/** kubectl reads YAML 1.1 without base 60, so a MAC of digits stays text, and it leaves timestamps as written. */
export const KUBECTL_SCHEMA: SchemaOptions = {
  schema: 'yaml-1.1',
  resolveKnownTags: false,
  customTags: (tags) => [
    ...tags.filter((tag) => typeof tag === 'object' && isKept(tag)),
    { tag: `${STANDARD_TAG}int`, default: true, test: /^[-+.\d]/, resolve: numberIn },
    { tag: `${STANDARD_TAG}float`, default: true, test: /^[-+.\d]/, resolve: numberIn },
    { tag: `${STANDARD_TAG}binary`, resolve: (text: string) => Buffer.from(text, 'base64').toString() },
  ],
};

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
