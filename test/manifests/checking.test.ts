import fc from 'fast-check';
import { KINDS } from '../../domain/kinds.js';
import { checkManifests } from '../../domain/manifests/index.js';
import { listShared, readShared, testWithSharedData } from '../support/shared-data.js';
import { HEAD, read } from './samples.js';

const PROVISIONING = `apiVersion: bpa.akraino.org/v1alpha1
kind: Provisioning
metadata:
  name: edge-01
  labels:
    cluster: edge
spec:
  masters:
    - cp-1:
        mac-address: 52:54:00:12:34:56
`;
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: key\n';

function faultsIn(text, definitions = KINDS, namespace = undefined) {
  const { manifests, errors } = read(text);
  return [...errors, ...checkManifests(manifests, definitions, namespace)];
}
const edited = (from, to) => PROVISIONING.replace(from, to);

test('an unknown field gets its file, line and the nearest name', () => {
  expect(faultsIn(`${SECRET}---\n${edited('mac-address', 'mac-adress')}`)).toContain(
    'site.yaml:15: Provisioning edge-01: spec.masters[0].cp-1.mac-adress: unknown field; did you mean "mac-address"?',
  );
});

test.each([
  [edited('spec:', 'Spec:'), /:7: .* Spec: unknown field; did you mean "spec"/],
  [edited('labels', 'lables'), /:5: .* metadata.lables: unknown field; did you mean "labels"/],
  [edited('metadata', 'metdata'), /:3: .* metdata: unknown field; did you mean "metadata"/],
  [edited('apiVersion', 'apiversion'), /:1: .* apiversion: unknown field; did you mean "apiVersion"/],
  [edited('kind: Provisioning\n', ''), /:1: edge-01: kind: is required/],
  [edited('Provisioning', 'Provisoning'), /:2: .* kind: unknown kind; did you mean "Provisioning"/],
  [edited('Provisioning', 'provisioning'), /:2: .* did you mean "Provisioning"/],
  [edited('Provisioning', 'Cluster'), /:2: .* unknown kind; bpa.akraino.org has Provisioning, /],
  [edited('v1alpha1', 'v1'), /:1: .* apiVersion: must be "bpa.akraino.org\/v1alpha1"/],
  [edited('.org', '.io'), /:1: .* apiVersion: must be "bpa.akraino.org\/v1alpha1"/],
  [edited('bpa.akraino.org/', ''), /:1: .* apiVersion: must be "bpa.akraino.org\/v1alpha1"/],
  [edited('  name: edge-01\n', ''), /:3: Provisioning: metadata.name: is required/],
  [edited('edge-01', 'Edge_01'), /:4: .* metadata.name: must be a Kubernetes name/],
  [edited('edge-01', '"a\\e[2J"'), /^site.yaml:4: Provisioning a\\u001b\[2J: /],
  [edited('cluster: edge', 'cluster: 01'), /:6: .* metadata.labels.cluster: must be text.*quotes/],
  [edited('cluster: edge', '- edge'), /:5: .* metadata.labels: must be a map/],
  [edited('52:54:00:12:34:56', '001122334455'), /:10: .*mac-address: must be text.*quotes/],
  [`${PROVISIONING}  kubeadm: {version: 1.30}`, /:11: .* YAML reads 1.30 as the number 1.3; put it in quotes: "1.30"/],
  [`${HEAD}size: 9007199254740993`, /:4: Thing a: size: is a number with more digits than can be kept/],
  [`${PROVISIONING}---\n${PROVISIONING}`, /:12: Provisioning edge-01: is given twice, first at site.yaml:1$/],
  [SECRET.replace('Secret', 'secret'), /:2: .* did you mean "Secret"/],
  [`${SECRET}stringdata: {}`, /:5: .* did you mean "stringData"/],
  [`${SECRET}data: {id_rsa: not base64}`, /:5: .* data.id_rsa: must be base64; plain text goes under "stringData"/],
  [`${SECRET}stringData: {passphrase: 1234}`, /:5: .* stringData.passphrase: must be text; put it in quotes/],
])('fault %# is named', (text, message) => {
  expect(faultsIn(text)).toContainEqual(expect.stringMatching(message));
});

test.each([
  ['a sound file', `${PROVISIONING}---\n${SECRET}data: {a: "aGk=\\n", b: null}\nstringData:`],
  [
    "another product's Provisioning",
    HEAD.replace('example.com/v1', 'metal3.io/v1alpha1').replace('Thing', 'Provisioning'),
  ],
  [
    'another kind of a shared group',
    HEAD.replace('example.com/v1', 'machine.openshift.io/v1beta1').replace('Thing', 'MachineSet'),
  ],
  ["another product's fields and names", `${HEAD.replace('name: a', 'name: "system:A"')}rules: []\nversion: 1.10`],
  ['one name in two namespaces', `${SECRET}---\n${SECRET}  namespace: other`],
])('finds no fault in %s', (_name, text) => {
  expect(faultsIn(text)).toEqual([]);
});

test('an object with no namespace repeats one in the namespace that it will go to', () => {
  expect(faultsIn(`${SECRET}---\n${SECRET}  namespace: edge`, KINDS, 'edge')).toEqual([
    expect.stringContaining('twice'),
  ]);
});

test('reports the faults of the metadata and of the spec together, each once and in order', () => {
  const faults = faultsIn(`${edited('cluster: edge', 'cluster: 7')}  suspend: maybe\n  kubeadm: {version: 1.30}\n`);
  expect(faults.map((line) => line.split(':')[1])).toEqual(['6', '11', '12']);
});

test('a version that lost digits is found through an alias', () => {
  const definitions = [{ type: { apiVersion: 'example.com/v1', kind: 'Thing' } }];
  expect(faultsIn(`${HEAD}spec: {a: &v 1.10, jq: {version: *v}, bc: {version: 1.1}}`, definitions)).toEqual([
    'site.yaml:4: Thing a: spec.jq.version: YAML reads 1.10 as the number 1.1; put it in quotes: "1.10"',
  ]);
});

test("no fault quotes a Secret's value, however it breaks the file", () => {
  const mark = fc.constantFrom('', ...'*&!|>@`%"\'[{\t', '"\\q', '!!int ', '| ', '- ', '\n', '\n  ', '\n---\n');
  const place = fc.constantFrom('data:\n  a: ', 'stringData:\n  a: ', 'stringData: ', 'data:\n  - ', 'a: ', '    ', '');
  const property = fc.property(place, mark, mark, (field, before, after) => {
    expect(faultsIn(`${SECRET}${field}${before}hunter2${after}\n`).join()).not.toContain('hunter2');
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
});

test('no value in any field makes the checks crash', () => {
  const field = fc.constantFrom('apiVersion', 'kind', 'metadata', 'spec', 'name', 'namespace', 'labels', 'annotations');
  const property = fc.property(
    fc.constantFrom(...KINDS),
    field,
    fc.jsonValue({ maxDepth: 2 }),
    ({ type }, name, value) => {
      const object = { apiVersion: type.apiVersion, kind: type.kind, metadata: { name: 'a' }, spec: {} };
      (name in object ? object : object.metadata)[name] = value;
      for (const fault of faultsIn(JSON.stringify(object))) expect(fault).toMatch(/^site\.yaml:1: .+$/);
    },
  );
  fc.assert(property, { seed: 2, numRuns: 500 });
});

testWithSharedData("upstream's samples have sound envelopes", () => {
  const apiVersion = 'bpa.akraino.org/v1alpha1';
  const withoutSpecChecks = ['Provisioning', 'Software'].map((kind) => ({ type: { apiVersion, kind } }));
  const faults = listShared('bpa/samples').flatMap((name) =>
    faultsIn(readShared('bpa/samples', name), withoutSpecChecks),
  );
  expect(faults).toEqual([]);
});
