import { createHash } from 'node:crypto';
import { toJson } from '../format/json.js';
import { any, fixed, type FunctionTable, string, type TemplateFunction } from './signature.js';

export const ENCODINGS: FunctionTable = {
  toJson: fixed([any], ([value], budget) => toJson(value, '', budget)),
  toPrettyJson: fixed([any], ([value], budget) => toJson(value, '  ', budget)),
  b64enc: fixed([string], ([text]) => Buffer.from(text, 'latin1').toString('base64')),
  // Sprig returns the text of the error as the result.
  b64dec: fixed([string], ([text]) => {
    const fault = firstBase64Fault(text);
    if (fault !== undefined) return `illegal base64 data at input byte ${fault}`;
    return Buffer.from(text, 'base64').toString('latin1');
  }),
  sha1sum: digest('sha1'),
  sha256sum: digest('sha256'),
  adler32sum: fixed([string], ([text]) => {
    let [low, high] = [1, 0];
    for (let i = 0; i < text.length; i++) {
      low = (low + text.charCodeAt(i)) % 65521;
      high = (high + low) % 65521;
    }
    return String(high * 65536 + low);
  }),
};

function digest(algorithm: string): TemplateFunction {
  return fixed([string], ([text]) => createHash(algorithm).update(text, 'latin1').digest('hex'));
}

/** The offset at which Go's decoder gives up. Node's skips what it does not understand. */
function firstBase64Fault(text: string): number | undefined {
  const [data = ''] = /^[A-Za-z0-9+/\r\n]*/.exec(text) ?? [];
  const leftOver = data.replace(/[\r\n]/g, '').length % 4;
  if (data.length === text.length) return leftOver === 0 ? undefined : text.length - leftOver;
  if (text[data.length] !== '=' || leftOver < 2) return data.length;
  const [padding = ''] = (leftOver === 2 ? /^=[\r\n]*(=[\r\n]*)?/ : /^=[\r\n]*/).exec(text.slice(data.length)) ?? [];
  const end = data.length + padding.length;
  if (leftOver === 2 && padding.lastIndexOf('=') === 0) return end === text.length ? end : end - 1;
  return end === text.length ? undefined : end;
}
