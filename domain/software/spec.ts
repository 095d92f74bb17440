import type { Role } from '../provisioning/schema.js';
import { withoutNulls } from '../resource/fields.js';
import { isPlainMap } from '../resource/json.js';
import { clip } from '../resource/text.js';
import { checkSchema, type Checked, type FieldIssue, type FieldPath } from '../resource/validation.js';
import { z } from '../resource/zod.js';
import { describeWish, PACKAGE_NAME, PACKAGE_VERSION, withoutZeroEpoch, type PackageWish } from '../ssh/packages.js';
import { MAX_PACKAGES, softwareFields } from './schema.js';

export const LIST_FIELDS = { master: 'masterSoftware', worker: 'workerSoftware' } as const;

export interface SoftwareSpec {
  packages: Record<Role, PackageWish[]>;
  maxParallel: number;
  recheckMs?: number;
  suspend: boolean;
}

const LONGEST_WORD = 128;

const packageName = z
  .string()
  .max(LONGEST_WORD)
  .regex(PACKAGE_NAME, {
    error: ({ input = '' }) =>
      `${JSON.stringify(clip(input, 60))} is not a Debian package name: two or more lower-case letters, digits, ` +
      `"+", "-" and ".", starting with a letter or digit${input.includes('=') ? '; write a pin as name: {version: "1.0-1"}' : ''}`,
  });

const version = z
  .string({
    error: ({ input }) =>
      typeof input === 'number'
        ? 'was read by YAML as a number, which loses digits (1.10 is 1.1); put it in quotes'
        : undefined,
  })
  .max(LONGEST_WORD)
  .regex(PACKAGE_VERSION, 'must be an exact Debian version, such as "1.6-2.1" or "2:9.0-1"; leave it out to take any')
  .transform(withoutZeroEpoch);

const packageSettings = z
  .strictObject(
    { version: version.optional(), state: z.enum(['present', 'absent'], 'must be present or absent').optional() },
    {
      error: ({ code }) =>
        code === 'invalid_type'
          ? 'must be a map, as in jq: {version: "1.6-2.1"}; on a line of its own, indent a field further than its package'
          : undefined,
    },
  )
  .refine(
    ({ version, state }) => !(version && state === 'absent'),
    'an absent package has no version; remove one of the two',
  );

/** Gives all faults of a spec at once. */
export function parseSoftwareSpec(input: unknown): Checked<SoftwareSpec> {
  const spec = withoutNulls(input);
  const fields = checkSchema(softwareFields, spec, ['spec']);
  const issues = fields.ok ? [] : fields.issues;
  const listOf = (role: Role): PackageWish[] => {
    const items = (spec as Record<string, unknown> | null | undefined)?.[LIST_FIELDS[role]];
    return Array.isArray(items) && items.length <= MAX_PACKAGES
      ? parseList(items, ['spec', LIST_FIELDS[role]], issues)
      : [];
  };
  const packages = { master: listOf('master'), worker: listOf('worker') };
  if (!fields.ok || issues.length > 0) return { ok: false, issues };
  const { maxParallel, recheck, suspend } = fields.value;
  return { ok: true, value: { packages, maxParallel, recheckMs: recheck, suspend } };
}

function parseList(items: unknown[], base: FieldPath, issues: FieldIssue[]): PackageWish[] {
  const wishes = new Map<string, PackageWish>();
  for (const [index, item] of items.entries()) {
    const path = [...base, index];
    for (const wish of parseItem(item, path, issues)) {
      const earlier = wishes.get(wish.name) ?? wish;
      const merged = mergeWishes(earlier, wish);
      if (merged) wishes.set(wish.name, merged);
      else
        issues.push({
          path,
          message: `the list asks for both ${describeWish(earlier)} and ${describeWish(wish)}; keep one`,
        });
    }
    if (wishes.size > MAX_PACKAGES) {
      issues.push({
        path: base,
        message: `may have at most ${MAX_PACKAGES} packages; move the rest to another Software`,
      });
      break;
    }
  }
  return [...wishes.values()];
}

function parseItem(item: unknown, path: FieldPath, issues: FieldIssue[]): PackageWish[] {
  const entries: [unknown, unknown][] = isPlainMap(item)
    ? Object.entries(item).slice(0, MAX_PACKAGES + 1)
    : [[item, null]];
  // kubectl apply drops a name that is followed by a colon and nothing else.
  if (entries.length === 0)
    issues.push({ path, message: 'names no package; write "- jq" with no colon, or "- jq: {}"' });
  return entries.flatMap(([key, value]) => {
    const name = checkSchema(packageName, key, path);
    const settings = checkSchema(packageSettings, value ?? {}, [...path, String(key)]);
    if (!name.ok || !settings.ok) {
      issues.push(...[name, settings].flatMap((checked) => (checked.ok ? [] : checked.issues)));
      return [];
    }
    const { version, state } = settings.value;
    return [{ name: name.value, ...(version && { version }), ...(state === 'absent' && { state }) }];
  });
}

/** What satisfies two wishes for one package, if anything does. A pin beats no pin. */
export function mergeWishes(a: PackageWish, b: PackageWish): PackageWish | undefined {
  if (a.state !== b.state || (a.version && b.version && a.version !== b.version)) return undefined;
  return a.version ? a : b;
}
