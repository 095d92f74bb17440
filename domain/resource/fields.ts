import { DURATION, toMilliseconds } from './duration.js';
import { DNS_LABEL, DNS_SUBDOMAIN, isLabelKey, LABEL_VALUE } from './names.js';
import { z } from './zod.js';

export const objectName = z
  .string()
  .max(253)
  .regex(DNS_SUBDOMAIN, 'must be a Kubernetes name: lower-case letters, digits, "-" and "."');

export const labelMap = z.record(
  z.string().refine(isLabelKey, 'must be a label key, such as "rack" or "example.com/rack"'),
  z.string().max(63).regex(LABEL_VALUE, 'must be a label value: letters, digits, "-", "_" and "."'),
);

const LONGEST_DURATION_MS = 366 * 86_400_000;

/** Text such as `90s` or `1h30m`, parsed to milliseconds. */
const milliseconds = z
  .string({ error: 'must be a duration with a unit, such as 90s, 10m or 1h30m' })
  .max(32)
  .regex(DURATION, 'must be a duration with a unit, such as 90s, 10m or 1h30m')
  .transform(toMilliseconds);

export const duration = milliseconds.refine(
  (ms) => ms > 0 && ms <= LONGEST_DURATION_MS,
  'must be above zero and at most a year',
);

export const durationFromZero = milliseconds.refine((ms) => ms <= LONGEST_DURATION_MS, 'may be at most a year');

/**
 * The API server drops a field that is written with no value, so a file must mean the same to us. A null directly
 * in a list entry stays: there the key is a name, as in `- master-1:`.
 */
export function withoutNulls(value: unknown, isListEntry = false): unknown {
  if (Array.isArray(value)) return value.map((entry) => withoutNulls(entry, true));
  if (value === null || typeof value !== 'object') return value;
  const fields = Object.entries(value).filter(([, field]) => isListEntry || field !== null);
  return Object.fromEntries(fields.map(([name, field]) => [name, withoutNulls(field)]));
}

export function dnsLabel(longest: number): z.ZodString {
  return z.string().max(longest).regex(DNS_LABEL, 'must be a name of lower-case letters, digits and "-"');
}

export function mapOf<T extends z.ZodType>(key: z.ZodString, value: T, most: number): z.ZodRecord<z.ZodString, T> {
  return z.record(key, value).refine((map) => Object.keys(map).length <= most, `may have at most ${most} entries`);
}

export const taint = z.strictObject({
  key: z.string().max(317).refine(isLabelKey, 'must be a key such as "dedicated" or "example.com/gpu"'),
  value: z.string().max(63).regex(LABEL_VALUE, 'may hold only letters, digits, "-", "_" and "."').optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});
