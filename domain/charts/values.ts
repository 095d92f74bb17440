import { decodeText, parseYaml } from '../manifests/index.js';
import type { Secret } from '../resource/builtin.js';
import { isPlainMap } from '../resource/json.js';
import { invalidSecret } from '../resource/login-secret.js';
import { messageOf } from '../resource/problem.js';

const VALUES_KEY = 'values.yaml';

export type Placeholders = Record<'apiHost' | 'apiPort' | 'podSubnet' | 'serviceSubnet' | 'clusterName', string>;

export function withPlaceholders(value: unknown, placeholders: Placeholders): unknown {
  if (Array.isArray(value)) return value.map((item) => withPlaceholders(item, placeholders));
  if (isPlainMap(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withPlaceholders(item, placeholders)]));
  if (typeof value !== 'string') return value;
  return Object.entries(placeholders).reduce((text, [name, word]) => text.replaceAll(`{${name}}`, word), value);
}

export function secretValuesOf(secret: Secret): object {
  const encoded = secret.data?.[VALUES_KEY];
  if (encoded === undefined) throw invalidSecret(secret, `needs the key ${VALUES_KEY}.`);
  let values: unknown;
  try {
    values = parseYaml(decodeText(Buffer.from(encoded, 'base64'))) ?? {};
  } catch (error) {
    throw invalidSecret(secret, `has a ${VALUES_KEY} that cannot be read: ${messageOf(error)}.`);
  }
  if (!isPlainMap(values)) throw invalidSecret(secret, `has a ${VALUES_KEY} that is not a map of values.`);
  return values;
}

/** Each value in the spellings in which Helm or the API server may quote it. */
export function spellingsOf(value: unknown): string[] {
  if (typeof value === 'object') return Object.values(value ?? {}).flatMap(spellingsOf);
  if (typeof value !== 'string' && typeof value !== 'number') return [];
  const text = String(value);
  const lines = text.split('\n').map((line) => line.trim());
  return [text, ...lines, JSON.stringify(text).slice(1, -1), Buffer.from(text).toString('base64')];
}
