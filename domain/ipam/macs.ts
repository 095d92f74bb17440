import { parseMac } from '../network/mac.js';

export const DEFAULT_MAC_PREFIX = '02:00:00:00:00:00';

export function macNumber(text: string): number | undefined {
  const mac = parseMac(text);
  return mac && parseInt(mac.replaceAll(':', ''), 16);
}

export function macText(mac: number): string {
  const digits = mac.toString(16).padStart(12, '0');
  return digits.replace(/..(?!$)/g, '$&:');
}

/** A counter that carries into the first byte turns multicast, so refusing these also keeps it from wrapping. */
export function isMulticast(mac: number): boolean {
  return Math.floor(mac / 2 ** 40) % 2 === 1;
}
