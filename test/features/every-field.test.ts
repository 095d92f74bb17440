import { changesOf } from '../../client/plan/spec-changes.js';
import { INSTALLERS } from '../../domain/installers/index.js';
import { definitionOf } from '../../domain/kinds.js';
import { checkProvisioning } from '../../domain/provisioning/parse.js';
import { CASES } from '../golden/cases.js';

const schema = definitionOf('Provisioning').crd().spec.versions[0].schema.openAPIV3Schema.properties.spec;
const members = [
  { name: 'cp-1', controlPlane: true },
  { name: 'w-1', controlPlane: false },
];
const stored = structuredClone({ ...CASES.everything.provisioning, status: { kubeadm: { members } } });
stored.spec.pools = { video: {} };
Object.values(stored.spec.workers[0])[0].pool = 'video';

const TEXTS = ['word', '7h', '1.35.1', '10.200.0.0/16', '192.0.2.77', 'https://other.example', 'vm.swappiness', '2Mi'];
const VALUES = { boolean: [true, false], integer: [7, 8], number: [7, 8], string: TEXTS };

/** Each field as its path, with `0` for an entry of a list and `*` for one of a map, and some values to try. */
function* fieldsOf({ properties, items, additionalProperties, type, enum: choices }, path = []) {
  if (properties) for (const [name, field] of Object.entries(properties)) yield* fieldsOf(field, [...path, name]);
  else if (items) yield* fieldsOf(items, [...path, 0]);
  else if (typeof additionalProperties === 'object') yield* fieldsOf(additionalProperties, [...path, '*']);
  else if (type === 'object') yield [[...path, 'maxPods'], [7]];
  else yield [path, choices ?? VALUES[type] ?? [7, ...TEXTS]];
}

function withValue(document, [step, ...rest], value, newKey) {
  if (step === undefined) return value;
  const key = step === '*' ? (Object.keys(document ?? {})[0] ?? newKey) : step;
  const copy = step === 0 ? [...(document ?? [])] : { ...document };
  return Object.assign(copy, { [key]: withValue(document?.[key], rest, value, newKey) });
}

test.each([...fieldsOf(schema)].map(([path, values]) => [path.join('.'), path, values]))(
  'plan shows an edit of %s',
  (_title, path, values) => {
    const edits = (path.includes('*') ? TEXTS : [''])
      .flatMap((key) => values.map((value) => ({ ...stored, spec: withValue(stored.spec, path, value, key) })))
      .filter(({ spec }) => JSON.stringify(spec) !== JSON.stringify(stored.spec));
    // A valid edit goes through the features. Some fields need a sibling, or a form that no sample has.
    const edited = edits.find((each) => checkProvisioning(each, INSTALLERS).ok) ?? edits[0];
    const named = path.filter((step) => step !== '*' && !['masters', 'workers', 'kubeadm', 'config'].includes(step));
    const field = named
      .slice(0, named.indexOf(0, 1) > 0 ? named.indexOf(0, 1) : undefined)
      .findLast((step) => step !== 0);
    expect(changesOf(stored, edited).map(({ setting }) => setting.split('.'))).toContainEqual(
      expect.arrayContaining([field]),
    );
  },
);

test('plan shows nothing where nothing was edited', () => {
  expect(checkProvisioning(stored, INSTALLERS).issues).toBeUndefined();
  expect(changesOf(stored, structuredClone(stored))).toEqual([]);
});
