import fc from 'fast-check';
import { stringify } from 'yaml';
import { decodeText, parseYaml } from '../../domain/manifests/index.js';
import { MAX_DEPTH, MAX_FILE_BYTES } from '../../domain/manifests/limits.js';
import { HEAD, JSON_THING, objectsIn, read, THING, utf16be, utf16le } from './samples.js';

test('drops what the server set from the output of kubectl get', () => {
  const metadata = { name: 'a', namespace: 'edge', labels: { a: 'b' }, finalizers: ['example.com/f'] };
  const stored = {
    ...THING,
    metadata: {
      ...metadata,
      annotations: { 'kubectl.kubernetes.io/last-applied-configuration': JSON_THING },
      creationTimestamp: '2026-01-01T00:00:00Z',
      generation: 3,
      managedFields: [{ manager: 'kubectl' }],
      resourceVersion: '7',
      uid: 'u',
    },
    spec: { status: 'stays' },
    status: { ready: true },
  };
  const list = stringify({ apiVersion: 'v1', kind: 'List', metadata: { resourceVersion: '' }, items: [stored] });
  expect(objectsIn(list)).toEqual([{ ...THING, metadata, spec: { status: 'stays' } }]);
});

test.each([
  ['old Macintosh line ends', HEAD.replaceAll('\n', '\r')],
  ['a directive', `%YAML 1.1\n---\n${HEAD}`],
  ['an empty List', `${HEAD}---\nkind: List\nitems: []\n---\nkind: List\nitems:`],
  ['fields with no value', HEAD.replace('}', ', labels: null, namespace: ""}')],
])('reads %s', (_name, content) => {
  expect(objectsIn(content)).toEqual([THING]);
});

test('a BareMetalHost keeps its status, which holds its NICs', () => {
  const host = { ...THING, apiVersion: 'metal3.io/v1alpha1', kind: 'BareMetalHost', status: { hardware: {} } };
  expect(objectsIn(stringify(host))).toEqual([host]);
});

test('a label with no value is empty', () => {
  expect(objectsIn('metadata:\n  labels:\n    edge:')).toEqual([{ metadata: { labels: { edge: '' } } }]);
});

test('a named object whose kind ends in List is no list', () => {
  expect(objectsIn(HEAD.replace('Thing', 'AccessList'))).toEqual([{ ...THING, kind: 'AccessList' }]);
});

test('a key named __proto__ is only a key', () => {
  const [{ spec }] = objectsIn(`${HEAD}spec: {<<: {__proto__: {a: 1}}}`);
  expect([Object.keys(spec), spec.a]).toEqual([['__proto__'], undefined]);
});

test('knows the line of each field, across documents, lists and aliases', () => {
  const yaml = `# one\r\n---\r\n${HEAD}spec:\n  base: &base\n    a: 1\n  list:\n    - x\n    - <<: *base\n      b: 2\n`;
  const json = JSON.stringify({ kind: 'List', items: [THING] }, null, 2);
  const [first, second, third] = read(`${yaml}---\n${JSON_THING}\n\n${json}`).manifests;
  const paths = [
    [],
    ['spec'],
    ['spec', 'list', 0],
    ['spec', 'list', 1, 'b'],
    ['spec', 'list', 1, 'a'],
    ['spec', 'list', 9, 'x'],
  ];
  expect(paths.map(first.lineOf)).toEqual([3, 6, 10, 12, 8, 9]);
  expect([second.lineOf(['kind']), third.lineOf(['metadata', 'name'])]).toEqual([14, 23]);
});

const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
const doubling = Array.from({ length: 60 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');

test.each([
  ['a tab', `${HEAD}spec:\n\ta: 1`, /:5: .*indented with a tab/],
  ['a no-break space', `${HEAD}spec:\n\u00a0\u00a0a: 1`, /:5: a no-break/],
  ['a no-break space after a key', HEAD.replace('kind: ', 'kind:\u00a0'), /:2: .*no-break space/],
  ['a Markdown fence', `\`\`\`yaml\n${HEAD}\`\`\``, /:1: this is a Markdown code fence/],
  ['a merge conflict', `${HEAD}<<<<<<< ours\na: 1\n=======\na: 2\n>>>>>>> theirs`, /:4: .*merge conflict/],
  ['a comment above JSON', `// edge\n${JSON.stringify(THING, null, 2)}`, /:1: JSON has no comments/],
  ['a comment in JSON', JSON_THING.replace('"kind"', '\n  // edge\n  "kind"'), /:2: JSON has no comments/],
  ['uneven indentation', `${HEAD}spec:\n    a: 1\n  b: 2`, /:6: .*not indented like/],
  ['a repeated key', `${HEAD}spec:\n  a: 1\n  "a": 2`, /:6: the key "a" is already set on line 5/],
  ['a missing separator', HEAD + HEAD.replace('name: a', 'name: b'), /:6: .*"---" missing/],
  ['an object after the end marker', `${HEAD}...\n${HEAD}`, /:5: kubectl would skip/],
  ['a template', `${HEAD}spec: {{ value }}`, /:4: .*template/],
  ['an open quote', `${HEAD}a: "one\nb: "two"\n`, /:4: a closing quote/],
  ['an open bracket', `${HEAD}a: [1\nb: 2\n`, /:[45]: .*bracket/],
  ['JSON that is cut short', `${JSON_THING}\n${JSON_THING.slice(0, -1)}`, /:2: .*bracket/],
  ['an alias from another document', `${HEAD}a: &a 1\n---\n${HEAD}b: *a`, /:9: this alias has no anchor/],
  ['an alias of itself', `${HEAD}a: &a [*a]`, /:4: this alias stands inside/],
  ['a merge of text', `${HEAD}a: {<<: b}`, /:4: "<<" needs a map/],
  ['infinity', `${HEAD}a: .inf`, /:4: JSON has no infinity/],
  ['a null key', `${HEAD}null: 1`, /:4: this key is empty, null/],
  ['colours from a terminal', `${HEAD}a: \x1b[31mb`, /:4: .*U\+001B/],
  ['a bare list', `[${JSON_THING}]`, /:1: a list stands where/],
  ['prose', 'hello', /:1: this is not a Kubernetes object/],
  ['a List with no items', 'kind: List\nitem: []', /:1: a List needs "items"/],
  ['metadata as text', 'kind: Thing\nmetadata:\n  name:a', /:2: "metadata" must be a map/],
  ['Latin-1', Buffer.from(`${HEAD}a: é`, 'latin1'), /:4: .*not valid UTF-8; save/],
  ['UTF-32', Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0]), /:1: .*UTF-32.*save the file as UTF-8/],
  ['UTF-16LE with no mark', utf16le(HEAD), /:1: .*UTF-16 with no byte-order mark.*save the file as UTF-8/],
  ['UTF-16BE with no mark', utf16be(`${HEAD}a: é`), /:1: .*UTF-16 with no byte-order mark/],
  ['a list whose lines are not indented', `${HEAD}spec:\n  a: [\n  1,\n  2]`, /:6: .*indent.*further than its key/],
  ['quoted text whose lines are not indented', `${HEAD}spec:\n  a: "b\nc"`, /:5: .*indent.*further than its key/],
  ['a file past the limit', Buffer.alloc(MAX_FILE_BYTES + 1, '#'), /: .*limit of 16 MiB/],
  ['aliases that double sixty times', `${HEAD}a0: &a0 x\n${doubling}`, /aliases stand for more than the limit/],
  ['one level too many', `${HEAD}a: ${nested(MAX_DEPTH)}`, /:4: .*limit of 100 levels/],
  ['a million levels', `${HEAD}a: ${nested(1e6)}`, /:4: .*limit of 100 levels/],
  ['a million levels of dashes', `${HEAD}a:\n${'- '.repeat(1e6)}`, /:5: .*limit of 100 levels/],
  ['too many levels through an alias', `${HEAD}a: &a ${nested(99)}\nb: [*a]`, /:5: .*limit of 100 levels/],
])('refuses %s', (_name, content, message) => {
  expect(read(content).errors).toEqual([expect.stringMatching(message)]);
});

test('takes real use that comes near the limits', () => {
  const [{ a, nodes }] = objectsIn(
    `${HEAD}a: ${nested(MAX_DEPTH - 1)}\nb: &b {cpu: 4}\nnodes:\n${'- <<: *b\n'.repeat(2000)}`,
  );
  expect(JSON.stringify(a)).toBe(nested(MAX_DEPTH - 1));
  expect(nodes).toEqual(Array(2000).fill({ cpu: 4 }));
  expect(nodes[0]).not.toBe(nodes[1]);
});

test('a fault in one document hides none in the next', () => {
  const { manifests, errors } = read(`a: "\n---\n${HEAD}---\nb: *c`);
  expect(manifests).toHaveLength(1);
  expect(errors.map((line) => line.split(': ')[0])).toEqual(['site.yaml:1', 'site.yaml:7']);
});

test('parseYaml takes one document of any shape', () => {
  expect(['', '# nothing', '---\n- 010\n---\n', 'a: 1\na: 2'].map(parseYaml)).toEqual([null, null, [8], { a: 2 }]);
  expect(() => parseYaml('a: 1\n---\nb: 2')).toThrow('line 2: a second document');
});

test('any text survives each encoding', () => {
  const property = fc.property(
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom(Buffer.from, utf16le, utf16be),
    (text, encode) => {
      expect(decodeText(encode(`\ufeffa\r\n${text}`))).toBe(`a\r\n${text}`);
    },
  );
  fc.assert(property, { seed: 1 });
});

test('any value survives being written as JSON or YAML, with either line end', () => {
  const writers = fc.constantFrom(
    (value) => JSON.stringify(value),
    (value) => JSON.stringify(value, null, '\t'),
    (value) => stringify(value, { version: '1.1' }),
    (value) => stringify(value, { version: '1.1', collectionStyle: 'flow', defaultStringType: 'QUOTE_DOUBLE' }),
  );
  const property = fc.property(
    fc.jsonValue({ maxDepth: 3 }),
    writers,
    fc.constantFrom('\n', '\r\n'),
    (spec, write, end) => {
      const object = JSON.parse(JSON.stringify({ ...THING, spec }));
      expect(objectsIn(write(object).replaceAll('\n', end))).toEqual([object]);
    },
  );
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test('any jumble of syntax is read or refused with a line, and never crashes', () => {
  const piece = fc.constantFrom(
    ...'\n\n\t {}[],"\'\\|>#!?%',
    ': ',
    '- ',
    '&a ',
    '*a',
    '<<',
    '---',
    '...',
    'a',
    '!!int ',
    '!!set ',
    HEAD,
  );
  const property = fc.property(fc.array(piece, { maxLength: 25, size: 'max' }), (pieces) => {
    for (const error of read(pieces.join('')).errors) expect(error).toMatch(/^site\.yaml:[1-9]\d*: \S/);
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
});
