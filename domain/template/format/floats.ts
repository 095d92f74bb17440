/** A magnitude as 0.digits × 10^point, with no trailing zeros. Zero has no digits. */
interface Decimal {
  readonly digits: string;
  readonly point: number;
}

/**
 * Go's strconv.FormatFloat for a finite value that is not negative; no precision means the shortest exact form.
 * JavaScript's own toFixed rounds halves up where Go rounds them to even, and gives up at 1e21.
 */
export function formatMagnitude(value: number, verb: string, precision?: number): string {
  if (verb === 'b') return binary(value);
  if (verb === 'x') return hexadecimal(value, precision);
  const decimal = precision === undefined ? shortest(value) : exact(value);
  if (verb === 'e') return scientific(rounded(decimal, (precision ?? 6) + 1), precision ?? 6);
  if (verb === 'f') return fixed(rounded(decimal, decimal.point + (precision ?? 6)), precision ?? 6);
  const kept = precision === undefined ? decimal : rounded(decimal, Math.max(precision, 1));
  const { length } = kept.digits;
  let limit = precision === undefined ? 6 : Math.max(precision, 1);
  if (precision !== undefined && limit > length && length >= kept.point) limit = length;
  const exponent = kept.point - 1;
  if (length > 0 && (exponent < -4 || exponent >= limit)) return scientific(kept, length - 1);
  return fixed(kept, Math.max(length - kept.point, 0));
}

function shortest(value: number): Decimal {
  const [mantissa = '', exponent] = value.toExponential().split('e');
  return trimmed(mantissa.replace('.', ''), Number(exponent) + 1);
}

function exact(value: number): Decimal {
  const [mantissa, exponent] = parts(value);
  const digits = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  return trimmed(digits, digits.length + Math.min(exponent, 0));
}

/** The value as mantissa × 2^exponent. */
function parts(value: number): [bigint, number] {
  const bits = new BigUint64Array(new Float64Array([value]).buffer)[0] ?? 0n;
  const exponent = Number(bits >> 52n);
  return [BigInt.asUintN(52, bits) | (exponent > 0 ? 1n << 52n : 0n), Math.max(exponent, 1) - 1075];
}

function trimmed(digits: string, point: number): Decimal {
  const significant = digits.replace(/0+$/, '');
  return { digits: significant, point: significant ? point : 0 };
}

function rounded(decimal: Decimal, keep: number): Decimal {
  const { digits, point } = decimal;
  if (keep >= digits.length) return decimal;
  if (keep < 0) return { digits: '', point: 0 };
  const kept = BigInt(digits.slice(0, keep));
  const dropped = digits.slice(keep);
  const up = dropped === '5' ? kept % 2n === 1n : dropped > '5';
  const result = String(kept + (up ? 1n : 0n));
  return trimmed(result, point + result.length - keep);
}

function fixed({ digits, point }: Decimal, decimals: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  const fraction = point < 0 ? '0'.repeat(-point) + digits : digits.slice(point);
  return decimals > 0 ? `${whole}.${fraction.padEnd(decimals, '0')}` : whole;
}

function scientific({ digits, point }: Decimal, decimals: number): string {
  return `${fixed({ digits, point: 1 }, decimals)}e${signed(digits ? point - 1 : 0, 2)}`;
}

function binary(value: number): string {
  const [mantissa, exponent] = parts(value);
  return `${mantissa}p${signed(exponent, 1)}`;
}

function hexadecimal(value: number, precision?: number): string {
  let [mantissa, exponent] = value === 0 ? [0n, -52] : parts(value);
  for (; mantissa > 0n && mantissa < 1n << 52n; exponent--) mantissa <<= 1n;
  if (precision !== undefined && precision < 13) {
    const dropped = BigInt(52 - 4 * precision);
    mantissa = ((mantissa + (1n << (dropped - 1n)) - 1n + ((mantissa >> dropped) & 1n)) >> dropped) << dropped;
    if (mantissa >> 53n) [mantissa, exponent] = [mantissa >> 1n, exponent + 1];
  }
  const digits = mantissa.toString(16);
  const significant = digits.slice(1).replace(/0+$/, '');
  const fraction = significant.padEnd(precision ?? 0, '0');
  return `0x${digits.charAt(0)}${fraction && `.${fraction}`}p${signed(exponent + 52, 2)}`;
}

function signed(exponent: number, width: number): string {
  return (exponent < 0 ? '-' : '+') + String(Math.abs(exponent)).padStart(width, '0');
}
