import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { jest } from '@jest/globals';
import { loadManifests } from '../../client/resources/manifest-files.js';
import { HEAD, JSON_THING, utf16le } from './samples.js';

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'manifests-'));
});
afterEach(() => {
  jest.restoreAllMocks();
  rmSync(folder, { recursive: true });
});

function write(name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}
const pipe = (chunks) => jest.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from(chunks));
const sourcesOf = async (...paths) => (await loadManifests(paths)).map(({ source }) => source);

test('a folder gives its YAML and JSON files in order, each once', async () => {
  const files = [write('a.json', JSON_THING), write('b.yml', HEAD), write('c.yaml', HEAD), join(folder, 'link.yaml')];
  symlinkSync(files[2], files[3]);
  for (const skipped of ['README.md', 'c.yaml~', '._c.yaml', 'below.yaml/d.yaml']) write(skipped, 'not: [read');
  expect(await sourcesOf(folder, files[1])).toEqual(files);
});

test('a file that is named outright may have any name', async () => {
  const file = write('site.txt', HEAD);
  expect(await sourcesOf(file)).toEqual([file]);
});

test('standard input may arrive in pieces that split a character', async () => {
  const bytes = utf16le(`\ufeff${HEAD}`);
  pipe([bytes.subarray(0, 7), bytes.subarray(7)]);
  expect(await sourcesOf('-')).toEqual(['<stdin>']);
});

test('one error lists every fault of every file', async () => {
  const paths = [
    write('good.yaml', HEAD),
    write('tab.yaml', 'a:\n\tb: 1'),
    write('nameless.yaml', 'apiVersion: v1\nkind: Pod'),
  ];
  const error = await loadManifests([...paths, join(folder, 'absent'), dirname(write('sub/a.txt', ''))], []).catch(
    (e) => e,
  );
  expect(error.message.replaceAll(`${folder}/`, '').split('\n')).toEqual([
    'absent: there is no such file or folder',
    'sub: this folder holds no .yaml, .yml or .json file; subfolders are not read',
    'tab.yaml:2: this line is indented with a tab; YAML needs spaces',
    'nameless.yaml:1: Pod: metadata.name: is required',
  ]);
});

test('refuses a URL, and files that hold nothing', async () => {
  await expect(sourcesOf('http://127.0.0.1:1/site.yaml')).rejects.toThrow('URLs are not read');
  await expect(sourcesOf(write('empty.yaml', '# nothing\n---\n'))).rejects.toThrow('Found no objects in');
});

test('stops at the limit in a huge file and in a pipe that never ends', async () => {
  const file = write('huge.yaml', '');
  truncateSync(file, 2 ** 32);
  await expect(sourcesOf(file)).rejects.toThrow('limit of 16 MiB');
  pipe({ [Symbol.iterator]: () => ({ next: () => ({ value: Buffer.alloc(2 ** 20, '#') }) }) });
  await expect(sourcesOf('-')).rejects.toThrow('<stdin>: the file is larger than the limit');
});
