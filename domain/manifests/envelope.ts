import { distance } from 'fastest-levenshtein';
import { BPA_GROUP } from '../resource/api-group.js';
import type { KindDefinition } from '../resource/definition.js';
import { labelMap, objectName, withoutNulls } from '../resource/fields.js';
import { isPlainMap } from '../resource/json.js';
import { DNS_LABEL, isLabelKey } from '../resource/names.js';
import type { KubeObject } from '../resource/object.js';
import { checkSchema, unknownField, type FieldIssue } from '../resource/validation.js';
import { z } from '../resource/zod.js';

const COMMON_FIELDS = ['apiVersion', 'kind', 'metadata'];
const CORE_FIELDS = new Map([
  ['Secret', ['data', 'stringData', 'type', 'immutable']],
  ['ConfigMap', ['data', 'binaryData', 'immutable']],
]);
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

const metadata = z.strictObject({
  // Some kinds, such as ClusterRole, allow nearly any name.
  name: z.string().regex(/^(?!\.\.?$)[^/%]+$/, 'must be a name, with no "/" or "%"'),
  generateName: z.string().optional(),
  namespace: z
    .string()
    .max(63)
    .regex(DNS_LABEL, 'must be the name of a namespace: lower-case letters, digits and "-"')
    .optional(),
  labels: labelMap.optional(),
  annotations: z
    .record(
      z.string().refine((key) => isLabelKey(key.toLowerCase()), 'must be a key such as "example.com/note"'),
      z.string(),
    )
    .optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(z.looseObject({})).optional(),
});

const anyEnvelope = z.object({
  apiVersion: z.string().regex(/^([-a-z0-9.]+\/)?[-a-z0-9]+$/, 'must be a version or group/version, in lower case'),
  kind: z.string().regex(/^[A-Za-z][-A-Za-z0-9]*$/, 'must be the name of a kind, such as Provisioning'),
  metadata,
});
const knownEnvelope = anyEnvelope.extend({ metadata: metadata.extend({ name: objectName }) });

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function definitionOf(object: KubeObject, definitions: KindDefinition[]): KindDefinition | undefined {
  return definitions.find(({ type }) => type.apiVersion === object.apiVersion && type.kind === object.kind);
}

/** The faults of everything around the spec. The fields of other products' kinds are left to the API server. */
export function checkEnvelope(object: KubeObject, definitions: KindDefinition[]): FieldIssue[] {
  const { apiVersion, kind } = object;
  const coreFields = apiVersion === 'v1' ? CORE_FIELDS.get(kind ?? '') : undefined;
  const ownFields = definitionOf(object, definitions) ? ['spec', 'status'] : coreFields;
  const envelope = withoutNulls({ apiVersion, kind, metadata: object.metadata });
  const checked = checkSchema(ownFields ? knownEnvelope : anyEnvelope, envelope);
  const hasType = typeof apiVersion === 'string' && typeof kind === 'string';
  return [
    ...(hasType && !ownFields ? checkType(apiVersion, kind, definitions) : []),
    ...unknownFields(object, ownFields),
    ...(checked.ok ? [] : checked.issues),
    ...(coreFields ? checkData(object) : []),
  ];
}

function isNear(typed: string, meant: string, edits = 2): boolean {
  return distance(typed.slice(0, 100).toLowerCase(), meant.toLowerCase()) <= edits;
}

function unknownFields(object: KubeObject, ownFields: string[] | undefined): FieldIssue[] {
  const known = [...COMMON_FIELDS, ...(ownFields ?? [])];
  const missing = [object.apiVersion, object.kind, object.metadata.name].map((value) => value === undefined);
  const standsForMissing = (key: string): boolean =>
    COMMON_FIELDS.some((field, index) => missing[index] && isNear(key, field));
  return Object.keys(object)
    .filter((key) => !known.includes(key) && (ownFields || standsForMissing(key)))
    .map((key) => ({ path: [key], message: unknownField(key, known) }));
}

/** Other products share some of our groups and some of our kinds' names, so only a near miss is taken for a slip. */
function checkType(apiVersion: string, kind: string, definitions: KindDefinition[]): FieldIssue[] {
  const group = groupOf(apiVersion);
  const namesake = definitions.find(({ type, crdFlag }) => {
    const ours = groupOf(type.apiVersion);
    if (type.kind !== kind) return false;
    return group === ours ? !crdFlag : group === '' || isNear(group, ours, ours.length / 4);
  });
  if (namesake) return [{ path: ['apiVersion'], message: `must be "${namesake.type.apiVersion}" for a ${kind}` }];

  const kinds = definitions.filter(({ type }) => groupOf(type.apiVersion) === group).map(({ type }) => type.kind);
  if (apiVersion === 'v1') kinds.push(...CORE_FIELDS.keys());
  if (kinds.includes(kind)) return [];
  const meant = kinds.find((known) => isNear(kind, known));
  if (meant) return [{ path: ['kind'], message: `unknown kind; did you mean "${meant}"?` }];
  if (group !== BPA_GROUP || kinds.length === 0) return [];
  return [{ path: ['kind'], message: `unknown kind; ${group} has ${kinds.join(', ')}` }];
}

/** Checked here, since the API server would quote the value in its refusal. */
function checkData(object: KubeObject): FieldIssue[] {
  const encoded = object.kind === 'Secret' ? 'data' : 'binaryData';
  const plain = object.kind === 'Secret' ? 'stringData' : 'data';
  return Object.entries(object).flatMap(([field, data]: [string, unknown]): FieldIssue[] => {
    if ((field !== encoded && field !== plain) || data === null) return [];
    if (!isPlainMap(data)) return [{ path: [field], message: 'must be a map from keys to text' }];
    return Object.entries(data).flatMap(([key, value]) => {
      const path = [field, key];
      if (typeof (value ?? '') !== 'string') return [{ path, message: 'must be text; put it in quotes' }];
      if (field === plain || typeof value !== 'string' || isBase64(value)) return [];
      return [{ path, message: `must be base64; plain text goes under "${plain}"` }];
    });
  });
}

function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && BASE64.test(joined);
}
