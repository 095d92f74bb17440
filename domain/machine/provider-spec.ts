import { unknownField, type FieldIssue, type FieldPath } from '../resource/validation.js';
import { z } from '../resource/zod.js';
import { foldKeys } from './fold-keys.js';
import { REGION_ID } from './provider-id.js';

const PROVIDER_KIND = 'AlibabaCloudMachineProviderConfig';

const text = z.string({ error: (issue) => (issue.input === undefined ? 'is required' : 'must be text; quote it') });
const required = { error: (issue: { input: unknown }) => (issue.input === undefined ? 'is required' : undefined) };
const between = (min: number, max: number): z.ZodNumber => {
  const error = `must be a whole number from ${min} to ${max}`;
  return z
    .number({ error })
    .refine((value) => value === 0 || (Number.isInteger(value) && value >= min && value <= max), error);
};

const regionId = text.regex(REGION_ID, 'must be a region ID such as cn-hangzhou');
const secretRef = z.object(
  { name: text.regex(/^[a-z0-9][-a-z0-9.]{0,252}$/, 'must be the name of a Secret') },
  required,
);
const diskName = text.min(2, 'must have 2 to 128 characters').max(128, 'must have 2 to 128 characters');
// ECS keeps adding disk categories, so we leave it to ECS to check their names.
const category = text.regex(/^[a-z][a-z0-9_]*$/, 'must be a disk category such as cloud_essd');
const performanceLevel = z.enum(['PL0', 'PL1', 'PL2', 'PL3']);

const tagText = text
  .max(128, 'must have at most 128 characters')
  .refine((value) => !/^acs:|https?:\/\//.test(value), 'must not start with acs: or contain http:// or https://');
const tag = z.object({
  key: tagText.refine((key) => !key.startsWith('aliyun'), 'must not start with aliyun'),
  value: tagText.default(''),
});

const MEMBER = { ID: 'id', Name: 'name', Tags: 'tags' } as const;
const reference = z
  .object(
    {
      type: z.enum(['ID', 'Name', 'Tags']),
      id: text.optional(),
      name: text.optional(),
      tags: z
        .array(z.object({ key: text, value: text.default('') }))
        .max(20)
        .optional(),
    },
    required,
  )
  .check(({ value, issues }) => {
    const member = MEMBER[value.type];
    if (value[member]?.length) return;
    issues.push({
      code: 'custom',
      input: value,
      path: [member],
      message: `must not be empty when type is ${value.type}`,
    });
  });

const dataDisk = z
  .object({
    name: diskName.optional(),
    diskName: diskName.optional(),
    size: between(5, 32768).optional(),
    category: category.optional(),
    performanceLevel: performanceLevel.optional(),
    snapshotId: text.optional(),
    kmsKeyId: text.optional(),
    diskEncryption: z.enum(['encrypted', 'disabled']).default('disabled'),
    diskPreservation: z.enum(['DeleteWithInstance', 'PreserveDisk']).default('DeleteWithInstance'),
  })
  .refine((disk) => disk.size || disk.snapshotId, { path: ['size'], error: 'is required without a snapshotId' })
  .refine(({ size, category }) => !size || (category === 'cloud' ? size <= 2000 : size >= 20), {
    path: ['size'],
    error: 'must be 20 to 32768 GiB, or 5 to 2000 in the category cloud',
  });

const bandwidth = z
  .object({ internetMaxBandwidthIn: between(1, 100).optional(), internetMaxBandwidthOut: between(0, 100).optional() })
  .refine((limits) => (limits.internetMaxBandwidthIn ?? 0) <= Math.max(10, limits.internetMaxBandwidthOut ?? 0), {
    path: ['internetMaxBandwidthIn'],
    error: 'must not exceed 10 or internetMaxBandwidthOut, whichever is greater',
  });

const providerSpecSchema = z.object({
  apiVersion: z.unknown().optional(),
  kind: z.unknown().optional(),
  metadata: z.unknown().optional(),
  regionId,
  zoneId: text.optional(),
  vpcId: text.optional(),
  instanceType: text,
  imageId: text,
  securityGroups: z.array(reference, required).min(1, 'needs at least one entry'),
  vSwitch: reference,
  resourceGroup: reference.refine((group) => group.type !== 'Tags', { path: ['type'], error: 'must be ID or Name' }),
  ramRoleName: text.optional(),
  tenancy: z.enum(['default', 'host']).default('default'),
  bandwidth: bandwidth.optional(),
  systemDisk: z
    .object({
      name: diskName.optional(),
      size: between(20, 2048).optional(),
      category: category.optional(),
      performanceLevel: performanceLevel.optional(),
    })
    .optional(),
  dataDisk: z.array(dataDisk).max(16, 'takes at most 16 disks').default([]),
  tag: z.array(tag).default([]),
  userDataSecret: secretRef.partial().optional(),
  credentialsSecret: secretRef,
});

export type ProviderSpec = z.infer<typeof providerSpecSchema>;
export type Reference = z.infer<typeof reference>;

const REPLACED_BY = new Map([
  ['securitygroupid', 'securityGroups'],
  ['vswitchid', 'vSwitch'],
  ['systemdiskcategory', 'systemDisk.category'],
  ['systemdisksize', 'systemDisk.size'],
  ['internetmaxbandwidthout', 'bandwidth.internetMaxBandwidthOut'],
  ['password', 'userDataSecret'],
  ['tags', 'tag'],
]);

interface ParsedProviderSpec {
  /** Missing if there are issues. */
  spec?: ProviderSpec;
  issues: FieldIssue[];
  warnings: FieldIssue[];
}

/** Messages name keys and never repeat values: an obsolete manifest holds a password. */
export function parseProviderSpec(value: unknown): ParsedProviderSpec {
  const { folded, unknown, repeated } = foldKeys(value, providerSpecSchema);
  const warnings = unknown.map(({ path, known }) => {
    const replacement = REPLACED_BY.get(path.join('.').toLowerCase());
    return {
      path,
      message: replacement ? `is obsolete; use ${replacement}` : unknownField(String(path.at(-1)), known),
    };
  });
  const parsed = providerSpecSchema.safeParse(folded);
  const issues = [
    ...repeated.map((path) => ({ path, message: 'is given twice, in different letter case' })),
    ...(parsed.error?.issues.map(({ path, message }) => ({ path: path as FieldPath, message })) ?? []),
  ];
  return { spec: issues.length === 0 ? parsed.data : undefined, issues, warnings };
}

const outline = z.object({
  kind: z.unknown().optional(),
  regionId: z.unknown().optional(),
  credentialsSecret: z.unknown().optional(),
  userDataSecret: z.unknown().optional(),
});

interface ProviderSpecSummary {
  isEcs: boolean;
  regionId?: string;
  credentialsSecret?: string;
  userDataSecret?: string;
}

/** What can be read from any provider spec, so that a bad edit elsewhere in it never strands an instance. */
export function outlineProviderSpec(value: unknown): ProviderSpecSummary {
  const fields = outline.safeParse(foldKeys(value, providerSpecSchema).folded).data ?? {};
  return {
    isEcs: fields.kind === undefined ? fields.regionId !== undefined : fields.kind === PROVIDER_KIND,
    regionId: regionId.safeParse(fields.regionId).data,
    credentialsSecret: secretRef.safeParse(fields.credentialsSecret).data?.name,
    userDataSecret: secretRef.safeParse(fields.userDataSecret).data?.name,
  };
}
