import { createHash, createHmac } from 'node:crypto';

export const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** Signature V3, written from the vendor's description and sharing no code with its SDK. */
export function signatureOf({ method, query, headers, signedHeaders, body }, secret) {
  const canonical = [
    method,
    '/',
    Object.keys(query)
      .sort()
      .map((key) => `${encode(key)}=${encode(query[key])}`)
      .join('&'),
    signedHeaders.map((name) => `${name}:${headers[name]}\n`).join(''),
    signedHeaders.join(';'),
    sha256(body),
  ].join('\n');
  return createHmac('sha256', secret)
    .update(`ACS3-HMAC-SHA256\n${sha256(canonical)}`)
    .digest('hex');
}
