import type { KindDefinition } from '../resource/definition.js';
import type { KubeObject } from '../resource/object.js';
import { clip, printable } from '../resource/text.js';
import { formatIssue, formatPath, type FieldIssue, type FieldPath } from '../resource/validation.js';
import { checkEnvelope, definitionOf, groupOf } from './envelope.js';
import type { SourceManifest } from './read.js';
import { integerIn } from './scalars.js';

/**
 * Every fault that shows without a cluster, each as `file:line: Kind name: path: message`.
 * `namespace` is where objects that name none will go.
 */
export function checkManifests(manifests: SourceManifest[], definitions: KindDefinition[], namespace = ''): string[] {
  const seen = new Map<string, SourceManifest>();
  return manifests.flatMap((manifest) => {
    const { object } = manifest;
    const definition = definitionOf(object, definitions);
    const envelope = checkEnvelope(object, definitions);
    const general = [...envelope, ...lostDigits(manifest, definition !== undefined)];
    const reported = new Set(general.map(({ path }) => formatPath(path)));
    const own = definition?.check?.(withSoundMetadata(object, envelope)) ?? [];
    const issues = [...general, ...own.filter(({ path }) => !reported.has(formatPath(path)))];

    if (envelope.length === 0) {
      const scope = definition?.type.namespaced === false ? '' : (object.metadata.namespace ?? namespace);
      const identity = [groupOf(object.apiVersion ?? ''), object.kind, scope, object.metadata.name].join('/');
      const first = seen.get(identity);
      if (first) issues.push({ path: [], message: `is given twice, first at ${first.source}:${first.lineOf([])}` });
      else seen.set(identity, manifest);
    }
    return issues
      .sort((a, b) => manifest.lineOf(a.path) - manifest.lineOf(b.path))
      .map((issue) => describe(manifest, issue));
  });
}

/** A kind's own check may trust the types of the metadata, and still gets to report the faults of the spec. */
function withSoundMetadata(object: KubeObject, issues: FieldIssue[]): KubeObject {
  const faulty = new Set(issues.filter(({ path }) => path[0] === 'metadata').map(({ path }) => path[1]));
  const sound = Object.entries(object.metadata).filter(([field]) => !faulty.has(field));
  return { ...object, metadata: { name: 'unnamed', ...Object.fromEntries(sound) } };
}

function* numbersIn(value: unknown, path: FieldPath = []): Generator<[FieldPath, number]> {
  if (typeof value === 'number') yield [path, value];
  if (typeof value !== 'object' || value === null) return;
  for (const [step, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (typeof part !== 'string') yield* numbersIn(part, [...path, step]);
  }
}

function lostDigits(manifest: SourceManifest, isOurs: boolean): FieldIssue[] {
  // A CRD's limits are floats to the API server too.
  if (manifest.object.kind === 'CustomResourceDefinition') return [];
  return [...numbersIn(manifest.object)].flatMap(([path, value]) => {
    const written = manifest.writtenAs?.(path) ?? String(value);
    if (isOurs && /version$/i.test(String(path.at(-1))) && written !== String(value)) {
      const text = clip(written, 40);
      return [{ path, message: `YAML reads ${text} as the number ${value}; put it in quotes: "${text}"` }];
    }
    const exact = Number.isSafeInteger(value) ? undefined : integerIn(written);
    if (exact === undefined || String(exact) === String(value)) return [];
    return [{ path, message: 'is a number with more digits than can be kept; if it is text, put it in quotes' }];
  });
}

function describe(manifest: SourceManifest, issue: FieldIssue): string {
  const { kind, metadata } = manifest.object;
  const words = [kind, metadata.name].filter((word) => typeof word === 'string');
  // A mis-indented line runs on into the value above it, and may be a Secret's.
  const title = words.map((word) => clip(word.trim().split(/\s/)[0] ?? '', 80)).join(' ');
  const parts = [`${manifest.source}:${manifest.lineOf(issue.path)}`, title, formatIssue(issue)];
  return printable(parts.filter(Boolean).join(': ')).replaceAll('\n', '\\n');
}
