import { bech32 } from '@scure/base';
import { duration, objectName } from '../resource/fields.js';
import { DNS_LABEL } from '../resource/names.js';
import { z } from '../resource/zod.js';

const HOST = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?(:[0-9]{1,5})?';
const PATH = '(/[A-Za-z0-9_][-A-Za-z0-9._~%+]*)';
const NO_LOGIN = 'A login belongs in the Secret that secretName names';

function url(pattern: string, example: string): z.ZodString {
  return z
    .string()
    .max(1000)
    .regex(new RegExp(`^${pattern}$`), { error: `must be a URL such as ${example}. ${NO_LOGIN}`, abort: true })
    .refine((text) => URL.canParse(text), 'must have a valid host and port');
}

function label(longest: number): z.ZodString {
  return z.string().max(longest).regex(DNS_LABEL, 'must be a name of lower-case letters, digits and "-"');
}

function mapOf<T extends z.ZodType>(key: z.ZodString, value: T, most: number): z.ZodRecord<z.ZodString, T> {
  return z.record(key, value).refine((map) => Object.keys(map).length <= most, `may have at most ${most} entries`);
}

export const registries = mapOf(
  z.string().regex(new RegExp(`^${HOST}$`), 'must be a registry as images name it, such as docker.io or host:5000'),
  z.strictObject({
    mirrors: z
      .array(url(`https?://${HOST}${PATH}*/?`, 'https://mirror.example.com'))
      .max(10)
      .optional()
      .describe('Tried in order, before the registry itself.'),
    secretName: objectName.optional().describe('A Secret with its login, its CA or a client certificate.'),
  }),
  50,
);

export const files = mapOf(
  label(63),
  z.strictObject({ configMap: objectName.optional(), secretName: objectName.optional() }),
  50,
);

const VERSION_RULE = 'must be one exact version as text, such as 1.18.2';
const chart = z.strictObject({
  chart: z
    .string()
    .max(1000)
    .regex(
      new RegExp(`^((oci|https?)://${HOST}${PATH}+|[A-Za-z0-9][-A-Za-z0-9._]*)$`),
      `must be an oci:// address with no tag, the URL of a .tgz, or a name in repository. ${NO_LOGIN}`,
    )
    .describe('An oci:// address, the URL of a .tgz, or a name in `repository`.'),
  repository: url(`https?://${HOST}${PATH}*/?`, 'https://charts.example.com').optional(),
  version: z
    .string({ error: VERSION_RULE })
    .max(128)
    .regex(/^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.A-Za-z0-9]+)?$/, VERSION_RULE)
    .optional(),
  namespace: label(63).default('default').describe("The release's namespace, which is made if it is missing."),
  values: z.record(z.string(), z.unknown()).optional(),
  valuesSecretName: objectName.optional().describe('A Secret whose key values.yaml is merged last.'),
  secretName: objectName.optional().describe("A Secret with the login and the CA of the chart's server."),
  after: z.array(label(53)).max(50).default([]).describe('The charts that must be ready first.'),
  timeout: duration.prefault('10m').describe('How long its workloads may take. The default is 10m.'),
  once: z.boolean().optional().describe('Installs it, and then leaves it alone.'),
  uninstall: z.boolean().optional().describe('Removes the release.'),
});

export const charts = mapOf(label(53), chart, 50);

const RECIPIENT_RULE = 'must be an age public key, as `age-keygen -y` prints it';
const recipient = z
  .string()
  .regex(/^age1[a-z0-9]{58}$/, { error: RECIPIENT_RULE, abort: true })
  .refine((text) => bech32.decodeUnsafe(text) !== undefined, `has a wrong checksum. It ${RECIPIENT_RULE}`);

/** Where and how backups leave the masters. */
export const offSite = z.object({
  s3: z
    .strictObject({
      url: url(`https?://${HOST}${PATH}+/?`, 'https://s3.example.com/bucket/prefix'),
      secretName: objectName.describe('A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps ca.crt.'),
      region: z
        .string()
        .regex(/^[-A-Za-z0-9_]{1,64}$/, 'must be a region, such as eu-west-1')
        .optional(),
    })
    .optional()
    .describe('A bucket that gets a copy of each backup.'),
  encryptTo: z.array(recipient).min(1).max(20).optional().describe('Encrypts every copy that leaves the masters.'),
});

export type ChartSpec = z.output<typeof chart>;
export type Charts = z.output<typeof charts>;
export type OffSite = z.output<typeof offSite>;
export type BucketSpec = NonNullable<OffSite['s3']>;
