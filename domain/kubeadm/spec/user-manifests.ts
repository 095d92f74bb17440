import { readManifests } from '../../manifests/index.js';
import type { ConfigMap } from '../../resource/builtin.js';
import type { KubeObject } from '../../resource/object.js';
import { stalled } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';

/** The objects in a ConfigMap of manifests. kubectl stores a file that is not UTF-8 under `binaryData`. */
export function checkManifestObjects({ metadata, data = {}, binaryData = {} }: ConfigMap): KubeObject[] {
  const files = [
    ...Object.entries(data).map(([key, text]) => ({ key, bytes: Buffer.from(text) })),
    ...Object.entries(binaryData).map(([key, encoded]) => ({ key, bytes: Buffer.from(encoded, 'base64') })),
  ].toSorted((a, b) => (a.key < b.key ? -1 : 1));
  const read = files.map(({ key, bytes }) => readManifests(`ConfigMap ${metadata.name}, ${key}`, bytes));
  const manifests = read.flatMap((file) => file.manifests);
  const unnamed = manifests.filter(({ object }) =>
    [object.apiVersion, object.kind, object.metadata.name].some((field) => typeof field !== 'string' || !field),
  );
  const faults = [
    ...read.flatMap(({ errors }) => errors),
    ...unnamed.map((item) => `${item.source}:${item.lineOf([])}: an object needs apiVersion, kind and metadata.name`),
  ];
  if (faults.length) throw stalled('ManifestInvalid', listSome(faults, 10, '\n'));
  return manifests.map(({ object }) => object);
}
