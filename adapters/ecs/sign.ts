import type { AccessKey } from '../../domain/machine/credentials.js';

const ALGORITHM = 'ACS3-HMAC-SHA256';

export interface Unsigned {
  host: string;
  action: string;
  version: string;
  query: Record<string, string>;
}

/** The headers of a POST to `/` with no body. The SDK only signs, since its client cannot be given a proxy. */
export async function signedHeaders(
  key: AccessKey,
  { host, action, version, query }: Unsigned,
): Promise<Record<string, string>> {
  // Loaded on first use, since it takes half a second and 25 MB, and most installations have no Machines.
  const { OpenApiUtil: sdk } = (await import('@alicloud/openapi-core')).default;
  const bodyHash = sdk.hash(Buffer.alloc(0), ALGORITHM).toString('hex');
  const headers = {
    host,
    accept: 'application/json',
    'user-agent': sdk.getUserAgent('metalflow'),
    'x-acs-action': action,
    'x-acs-version': version,
    'x-acs-date': sdk.getTimestamp(),
    'x-acs-signature-nonce': sdk.getNonce(),
    'x-acs-content-sha256': bodyHash,
  };
  // The SDK reads only these fields, and the request's class belongs to another package.
  const request: object = { method: 'POST', pathname: '/', query, headers };
  const signable = request as Parameters<typeof sdk.getAuthorization>[0];
  const authorization = sdk.getAuthorization(signable, ALGORITHM, bodyHash, key.accessKeyId, key.accessKeySecret);
  return { ...headers, authorization };
}
