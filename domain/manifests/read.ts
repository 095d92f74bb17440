import { isPlainMap } from '../resource/json.js';
import type { KubeObject } from '../resource/object.js';
import { printable } from '../resource/text.js';
import type { FieldPath } from '../resource/validation.js';
import { splitDocuments } from './documents.js';
import { decodeText } from './encoding.js';
import { MAX_FILE_BYTES, TOO_LARGE } from './limits.js';
import { parseSyntax } from './syntax.js';
import { TextFault } from './text-fault.js';
import { ValueReader, type Located } from './values.js';

/** An object from a file. It has `metadata`; all else is unchecked until `checkManifests` has seen it. */
export interface SourceManifest {
  object: KubeObject;
  source: string;
  /** The line of a field or, if it is missing, of the nearest one around it. */
  lineOf(path: FieldPath): number;
  /** How a number or boolean was written, such as `1.10` for 1.1. */
  writtenAs?(path: FieldPath): string | undefined;
}

const SERVER_SET = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const MOST_ERRORS = 100;

/** The objects in a YAML or JSON file, and a line such as `site.yaml:3: ...` for each document that cannot be read. */
export function readManifests(source: string, bytes: Uint8Array): { manifests: SourceManifest[]; errors: string[] } {
  const manifests: SourceManifest[] = [];
  const errors: string[] = [];
  const attempt = (step: () => void): void => {
    try {
      if (errors.length < MOST_ERRORS) step();
    } catch (error) {
      if (!(error instanceof TextFault)) throw error;
      errors.push(printable(error.locatedIn(source)));
    }
  };

  attempt(() => {
    if (bytes.length > MAX_FILE_BYTES) throw new TextFault(TOO_LARGE);
    const reader = new ValueReader('refuse');
    for (const document of splitDocuments(decodeText(bytes))) {
      attempt(() => {
        const root = reader.read(parseSyntax(document));
        if (root.value !== null) for (const manifest of manifestsIn(source, root)) manifests.push(manifest);
      });
    }
  });
  return { manifests, errors };
}

function manifestsIn(source: string, located: Located, implied: Record<string, unknown> = {}): SourceManifest[] {
  const { value, line } = located;
  if (Array.isArray(value)) {
    throw new TextFault('a list stands where an object should; use "kind: List" with "items", or "---" lines', line);
  }
  if (!isPlainMap(value)) {
    throw new TextFault('this is not a Kubernetes object, which is a map with apiVersion, kind and metadata', line);
  }
  if (!isList(value)) return [toManifest(source, located, { ...implied, ...value })];

  const items = located.parts?.get('items');
  if (!items || (items.value !== null && !Array.isArray(items.value))) {
    throw new TextFault('a List needs "items", a list of objects', items?.line ?? line);
  }
  // The API server leaves the type out of the items of a typed list, such as a SecretList.
  const kind = value.kind.slice(0, -'List'.length);
  const itemType = kind ? { apiVersion: value.apiVersion, kind } : {};
  return [...(items.parts?.values() ?? [])].flatMap((item) => manifestsIn(source, item, itemType));
}

/** A custom kind may end in "List" too, but then it has a name and no items. */
function isList(value: Record<string, unknown>): value is Record<string, unknown> & { kind: string } {
  const isNamed = isPlainMap(value.metadata) && Boolean(value.metadata.name);
  return typeof value.kind === 'string' && value.kind.endsWith('List') && ('items' in value || !isNamed);
}

function toManifest(source: string, root: Located, value: Record<string, unknown>): SourceManifest {
  const trail = (path: FieldPath): Located[] => {
    const found = [root];
    for (const step of path) {
      const part = found.at(-1)?.parts?.get(step);
      if (!part) break;
      found.push(part);
    }
    return found;
  };
  const lineOf = (path: FieldPath): number => (trail(path).at(-1) ?? root).line;

  const metadata = value.metadata ?? {};
  if (!isPlainMap(metadata)) {
    throw new TextFault(
      '"metadata" must be a map with a "name"; is a space missing after a ":"?',
      lineOf(['metadata']),
    );
  }
  // Where Metal3 does not run, nothing inspects a host, and the status in the file is all that is known of it.
  const declared = value.kind === 'BareMetalHost' ? value : without(value, ['status']);
  const object: unknown = { ...declared, metadata: declaredMetadata(metadata) };
  return { object: object as KubeObject, source, lineOf, writtenAs: (path) => trail(path)[path.length]?.written };
}

/** What `kubectl get -o yaml` adds would tie the file to one version of one object in one cluster. */
function declaredMetadata(metadata: Record<string, unknown>): Record<string, unknown> {
  const unset = ['namespace', 'labels', 'annotations'].filter((key) => metadata[key] === null || metadata[key] === '');
  const declared = without(metadata, [...SERVER_SET, ...unset]);
  for (const field of ['labels', 'annotations']) {
    const map = declared[field];
    if (!isPlainMap(map)) continue;
    // A key with no value is stored with empty text.
    const entries = Object.entries(without(map, [LAST_APPLIED])).map(([key, value]) => [key, value ?? ''] as const);
    if (entries.length) declared[field] = Object.fromEntries(entries);
    else delete declared[field];
  }
  return declared;
}

function without(map: Record<string, unknown>, keys: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}
