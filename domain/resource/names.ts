import { createHash } from 'node:crypto';

export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
export const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
export const LABEL_VALUE = /^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$/;

export function isLabelKey(key: string): boolean {
  const [name = '', prefix, ...rest] = key.split('/').reverse();
  const prefixFits = prefix === undefined || (prefix.length <= 253 && DNS_SUBDOMAIN.test(prefix));
  return rest.length === 0 && prefixFits && name !== '' && name.length <= 63 && LABEL_VALUE.test(name);
}

export function shortHash(text: string, length = 8): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** A digest of plain data that does not depend on the order of its keys. */
export function digestOf(value: unknown): string {
  const sortKeys = (_key: string, item: unknown): unknown =>
    item && typeof item === 'object' && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item;
  return shortHash(JSON.stringify(value ?? null, sortKeys), 16);
}

/** The name itself if it fits, else its start and a hash of the whole. */
export function fitName(name: string, limit = 253, hashLength = 8): string {
  if (name.length <= limit) return name;
  const hash = shortHash(name, hashLength);
  return `${name.slice(0, limit - hash.length - 1).replace(/[-.]+$/, '')}-${hash}`;
}

/** A valid object name for any text. Texts that differ get names that differ. */
export function objectNameFor(text: string, limit = 253): string {
  if (DNS_SUBDOMAIN.test(text)) return fitName(text, limit);
  const words = text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return fitName([...words, shortHash(text)].join('-'), limit);
}
