import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { installedProgram } from '../../adapters/programs/programs.js';
import { listShared, readShared, testWithSharedData } from '../support/shared-data.js';
import { HEAD, JSON_THING, objectsIn, read, THING, utf16be, utf16le } from './samples.js';

const kubectl = installedProgram('kubectl');

/** Removing a label that is not there makes kubectl print what it read, with no server. */
function readByKubectl(content) {
  const args = ['label', '--local', '-f', '-', '-o', 'json', 'absent-'];
  const output = execFileSync(kubectl, args, { input: content, env: { KUBECONFIG: '/dev/null' }, maxBuffer: 1e8 });
  const objects = output.toString().match(/^\{$[^]*?^\}$/gm);
  return objects.map((text) => JSON.parse(text)).map(comparable);
}

function comparable({ status: _status, metadata: { name, namespace }, ...rest }) {
  return { ...rest, metadata: { name, namespace } };
}

const VALUES = [
  ['[y, Yes, ON, n, No, off, oN, tRUE]', [true, true, true, false, false, false, 'oN', 'tRUE']],
  ['[~, null, NULL, nULL, "null"]', [null, null, null, 'nULL', 'null']],
  ['[010, 0644, 0o17, 08, 0x1F, 0b11, -010, +7, 1_000, _1]', [8, 420, 15, 8, 31, 3, -8, 7, 1000, '_1']],
  ['[1.10, 1., .5, 1e3, 1e999, 1.2.3, ._5]', [1.1, 1, 0.5, 1000, '1e999', '1.2.3', '._5']],
  ['[52:54:00:06:00:01, 1:30, 001122334455]', ['52:54:00:06:00:01', '1:30', 155826477]],
  ['[2001-01-01, 2001-12-14T21:59:43.10Z, =, <<]', ['2001-01-01', '2001-12-14T21:59:43.10Z', '=', '<<']],
  ['[!!str 1, !!float 1, !!int "3", !!binary aGk=, !vault 3, ! 3]', ['1', 1, 3, 'hi', '3', '3']],
  ['{y: a, 010: b, 1.10: c, 1e7: d, 3.141592653: e}', { true: 'a', 8: 'b', 1.1: 'c', '1e+07': 'd', 3.1415927: 'e' }],
  ['{a: , b}', { a: null, b: null }],
  ['{a: 1, a: 1}', { a: 1 }],
  [
    '[&b {a: 1, c: 1}, {<<: *b, a: 2}]',
    [
      { a: 1, c: 1 },
      { a: 2, c: 1 },
    ],
  ],
  ['[&b {a: 1}, {a: 2, <<: *b}]', [{ a: 1 }, { a: 1 }]],
  ['{<<: [{a: 1}, {a: 2, b: 2}], "<<": 3}', { a: 1, b: 2, '<<': 3 }],
  ['[&a 1, *a, &a 2, *a]', [1, 1, 2, 2]],
  ['{&k a: *k}', { a: 'a' }],
  ['[a: 1, b]', [{ a: 1 }, 'b']],
  ['\n- master-1:\n- master-2: {}', [{ 'master-1': null }, { 'master-2': {} }]],
  ['\ta\tb\t# a comment', 'a\tb'],
  ['"a"# a comment', 'a'],
  ['|\n  a\n  ---\n  \tb', 'a\n---\n\tb\n'],
  ['>-\n  a\n  b\n\n  c', 'a b\nc'],
  ['"\\x41\\u00e9\\e\\ \\_"', 'Aé\x1b \u00a0'],
  ['\n  a: [\n    1,\n    "]"\n  ]\n  b: {\n   c: 1 # }\n  }', { a: [1, ']'], b: { c: 1 } }],
  ['\n  a: "b\n   c\n\n   d"', { a: 'b c\nd' }],
];

const TWO = `${HEAD}---\n${HEAD}`;
const FILES = [
  ['a byte-order mark', `\ufeff${TWO}`],
  ['two joined files with a mark each', `\ufeff${HEAD}---\n\ufeff${HEAD}`],
  ['CRLF', TWO.replaceAll('\n', '\r\n')],
  ['UTF-16LE', utf16le(`\ufeff${TWO}`)],
  ['UTF-16BE', utf16be(`\ufeff${TWO}`)],
  ['empty documents', `---\n---\n# nothing\n---\n${HEAD}--- # next\nnull\n---  \n${HEAD}...\n---\n`],
  ['concatenated JSON', `${JSON_THING}${JSON_THING}`],
  ['JSON with tabs', `\t${JSON.stringify(THING, null, '\t')}\n`.repeat(2)],
  ['JSON, then YAML', `${JSON_THING}\n---\n${HEAD}`],
  ['a List', `apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ""}\nitems:\n- ${JSON_THING}\n- ${JSON_THING}`],
  ['a typed list', 'apiVersion: example.com/v1\nkind: ThingList\nitems: [&a {metadata: {name: a}}, *a]'],
];

test.each(VALUES)('reads the value %j', (text, value) => {
  expect(objectsIn(`${HEAD}value: ${text}`)).toEqual([{ ...THING, value }]);
});

test.each(FILES)('reads %s', (_name, content) => {
  expect(objectsIn(content)).toEqual([THING, THING]);
});

(kubectl ? describe : describe.skip)('the real kubectl', () => {
  const expectAgreement = (content) => expect(objectsIn(content).map(comparable)).toEqual(readByKubectl(content));

  test('agrees on the values', () => expectAgreement(VALUES.map(([text]) => `${HEAD}value: ${text}`).join('\n---\n')));

  test.each(FILES)('agrees on %s', (_name, content) => expectAgreement(content));

  test('agrees on the escapes of JSON', () => {
    expectAgreement(`${JSON_THING.slice(0, -1)},"a":"\\/\\ud83d\\ude00\\"}\x7f","<<":{"b":1E2},"c"\n:\n[]}`);
  });

  test('agrees on thousands of words that look like numbers, as values and as keys', () => {
    const piece = fc.constantFrom(...'0011789.._-+eExXob:', '00', '0x', '12', 'f');
    const words = fc
      .sample(fc.array(piece, { minLength: 1, maxLength: 7 }), { seed: 1, numRuns: 4000 })
      .map((pieces) => pieces.join(''))
      .filter((word) => !/:$|^-$/.test(word));
    const content = `${HEAD}value:\n${words.map((word) => `  - ${word}: ${word}\n`).join('')}`;
    const withoutSignedZero = (objects) => JSON.parse(JSON.stringify(objects));
    expect(withoutSignedZero(objectsIn(content))).toEqual(withoutSignedZero(readByKubectl(content)));
  });

  testWithSharedData('agrees on the public samples', () => {
    const folders = ['bpa/samples', 'hosts/bmh', 'hosts/crd', 'vino/current', 'machine/manifests', 'flannel'];
    const paths = folders.flatMap((folder) => listShared(folder).map((name) => `${folder}/${name}`));
    const samples = paths.filter((path) => /\.ya?ml$/.test(path) && !path.includes('fragment'));
    const refused = samples.filter((path) => read(readShared(path)).errors.length);
    expect(refused).toEqual(['machine/manifests/machine-malformed-yaml.yaml']);
    expectAgreement(samples.flatMap((path) => (refused.includes(path) ? [] : readShared(path))).join('\n---\n'));
  });
});
