// The golden values in the form in which they are recorded.
import { createHash } from 'node:crypto';
import { CASES } from './cases.js';
import { filesOf, hashesOf } from './product.js';

const nameOf = (text) => createHash('sha256').update(text).digest('hex').slice(0, 8);
const withoutPem = (text) =>
  text.replace(/-----BEGIN ([A-Z ]+)-----.*?-----END \1-----/gs, (pem) => `<PEM ${nameOf(pem)}>`);

/** `files` gives a line for each node and path, and `texts` gives the texts that those lines name. */
export async function valuesOf(name) {
  const hashes = JSON.parse(JSON.stringify(await hashesOf(CASES[name], CASES.bare)));
  const [files, texts] = [{}, {}];
  for (const [node, byPath] of Object.entries(await filesOf(CASES[name]))) {
    for (const [path, { text, mode }] of Object.entries(byPath)) {
      files[`${node} ${path}`] = [nameOf(text), mode].filter(Boolean).join(' ');
      texts[nameOf(text)] = withoutPem(text);
    }
  }
  return { hashes, files, texts };
}

/** A case is recorded by what it has otherwise than `bare`, with null for what it lacks. */
export function withDifference(bare, difference) {
  return Object.fromEntries(Object.entries({ ...bare, ...difference }).filter(([, value]) => value !== null));
}

export { CASES };
