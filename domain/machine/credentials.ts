import ini from 'ini';
import { decodeLossily, ZERO_BYTES } from '../manifests/encoding.js';
import { z } from '../resource/zod.js';

export interface AccessKey {
  accessKeyId: string;
  accessKeySecret: string;
}

type Parsed = { key: AccessKey } | { problem: string };

const OTHER_TYPES = [
  'ram_role_arn',
  'ecs_ram_role',
  'rsa_key_pair',
  'sts',
  'bearer',
  'oidc_role_arn',
  'credentials_uri',
];
const field = z.string().optional().catch(undefined);
const profiles = z.object({ default: z.object({ type: field, access_key_id: field, access_key_secret: field }) });

/** Reads the `data` of a credentials Secret. A problem never quotes it. */
export function parseCredentials(data: Record<string, string>): Parsed {
  const used = data.credentials === undefined ? [data.accessKeyID, data.accessKeySecret] : [data.credentials];
  return used.some((base64) => decode(base64).includes('\0')) ? { problem: `holds ${ZERO_BYTES}` } : readKey(data);
}

function readKey(data: Record<string, string>): Parsed {
  if (data.credentials === undefined) {
    if (data.accessKeyID === undefined && data.accessKeySecret === undefined) {
      return { problem: 'has neither the key credentials nor the keys accessKeyID and accessKeySecret' };
    }
    return accessKey(['accessKeyID', decode(data.accessKeyID)], ['accessKeySecret', decode(data.accessKeySecret)]);
  }
  const profile = profiles.safeParse(ini.parse(decode(data.credentials))).data?.default;
  if (!profile) return { problem: 'has no [default] section under the key credentials' };
  if (profile.type !== 'access_key') {
    const seen = OTHER_TYPES.find((type) => type === profile.type);
    return {
      problem: `${seen ? `has type ${seen}, which is not supported` : 'has no known type'}: set type = access_key`,
    };
  }
  return accessKey(['access_key_id', profile.access_key_id], ['access_key_secret', profile.access_key_secret]);
}

function accessKey(...fields: [id: [string, string?], secret: [string, string?]]): Parsed {
  for (const [name, value] of fields) {
    if (!value) return { problem: `has no value for ${name}` };
    if (!/^[!-~]+$/.test(value)) return { problem: `has a space or a character outside ASCII in ${name}` };
  }
  const [[, accessKeyId = ''], [, accessKeySecret = '']] = fields;
  return { key: { accessKeyId, accessKeySecret } };
}

/** `kubectl create secret --from-file` keeps whatever an editor wrote: a byte order mark, UTF-16, a last newline. */
function decode(base64 = ''): string {
  return decodeLossily(Buffer.from(base64, 'base64')).trim();
}
