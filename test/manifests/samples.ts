import { readManifests } from '../../domain/manifests/index.js';

export const HEAD = 'apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n';
export const THING = { apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name: 'a' } };
export const JSON_THING = JSON.stringify(THING);

export const read = (content) => readManifests('site.yaml', Buffer.from(content));

export function objectsIn(content) {
  const { manifests, errors } = read(content);
  expect(errors).toEqual([]);
  return manifests.map(({ object }) => object);
}

export const utf16le = (text) => Buffer.from(text, 'utf16le');
export const utf16be = (text) => utf16le(text).swap16();
