import * as fs from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { liveLeases, MAX_LEASE_FILE_BYTES } from '../../domain/leases/parse.js';
import { A, B, C, dnsmasq, isc, kea, KEA_HEADER, NOW, pairs } from './samples.js';

// The files are real. The hook only lets a test act as the DHCP server at an exact moment between two reads.
const readFile = jest.fn(fs.readFile);
jest.unstable_mockModule('node:fs/promises', () => ({ ...fs, readFile }));
const { LeaseFile } = await import('../../activities/leases/lease-file.js');

const [a, b, c] = [A, B, C].map((mac, index) => ({ mac, address: `192.0.2.${index + 1}` }));
const keaFile = (...leases) => KEA_HEADER + leases.map(kea).join('');

let folder, path;
beforeEach(async () => {
  folder = await fs.mkdtemp(join(tmpdir(), 'leases-'));
  path = join(folder, 'leases');
  readFile.mockReset().mockImplementation(fs.readFile);
});
afterEach(() => fs.rm(folder, { recursive: true }));

const write = (files) => Promise.all(Object.entries(files).map(([suffix, text]) => fs.writeFile(path + suffix, text)));
const leasesOf = async (file = new LeaseFile(path)) => pairs(liveLeases(await file.read(), NOW * 1000)).sort();
const afterRead = (action) => async (name) => {
  const bytes = await fs.readFile(name);
  await action();
  return bytes;
};

test.each([
  ['only in .2', { '': keaFile(), '.2': keaFile(a) }, [a]],
  ['with a main file that has no header yet', { '': '', '.1': keaFile(a) }, [a]],
  ['deleted in a later file', { '.2': keaFile(a, b), '.1': keaFile({ ...b, lifetime: 0 }), '': keaFile(c) }, [a, c]],
  ['moved in the main file', { '.1': keaFile({ ...a, mac: B }), '': keaFile(a) }, [a]],
  ['in .completed', { '.2': keaFile(b), '.1': keaFile(b), '.completed': keaFile(a), '': keaFile(c) }, [a, c]],
])("finds Kea's leases %s", async (_name, files, expected) => {
  await write(files);
  expect(await leasesOf()).toEqual(pairs(expected));
});

test.each([
  [isc(a), [a]],
  ['', []],
])("takes no old copy of another server's file for Kea's", async (text, expected) => {
  await write({ '': text, '.1': isc(b) });
  expect(await leasesOf()).toEqual(pairs(expected));
});

test("loses no lease when Kea's clean-up moves the files in the middle of a read", async () => {
  await write({ '': keaFile(), '.1': keaFile(a), '.2': keaFile(b) });
  const finishCleanUp = async () => {
    await write({ '.2': keaFile(a, b) });
    await fs.rm(`${path}.1`);
  };
  readFile.mockImplementationOnce(fs.readFile).mockImplementationOnce(afterRead(finishCleanUp));
  expect(await leasesOf()).toEqual(pairs([a, b]));
});

test('discards a read that joined the halves of two versions', async () => {
  const [before, after] = [dnsmasq(a) + dnsmasq(b), dnsmasq(b) + dnsmasq(a)];
  await write({ '': after });
  readFile.mockResolvedValueOnce(Buffer.from(before.slice(0, 29) + after.slice(29, dnsmasq(b).length)));
  expect(await leasesOf()).toEqual(pairs([a, b]));
});

test('reads a file that grows all the time', async () => {
  await write({ '': isc(a) });
  readFile.mockImplementation(afterRead(() => fs.appendFile(path, isc(b))));
  expect(await leasesOf()).toEqual(pairs([a]));
});

test('stops reading a file that rests, and notices the next change', async () => {
  await write({ '': keaFile(a) });
  const file = new LeaseFile(path);
  await file.read();
  await file.read();
  readFile.mockClear();
  expect(await leasesOf(file)).toEqual(pairs([a]));
  expect(readFile).not.toHaveBeenCalled();
  await write({ '.2': keaFile(b) });
  expect(await leasesOf(file)).toEqual(pairs([a, b]));
});

test('warns of a damaged record at once, and of a cut one only if it stays', async () => {
  await write({ '': `${dnsmasq(a)}nonsense\n17` });
  const file = new LeaseFile(path);
  expect((await file.read()).warnings).toEqual([
    expect.stringContaining(`${path}: skipped 1 record; on line 2, the row`),
  ]);
  expect((await file.read()).warnings).toContain(`${path}: skipped the last record, which is cut short`);
});

test('refuses a folder, and a file past the limit without reading it', async () => {
  await expect(new LeaseFile(folder).read()).rejects.toThrow('is not a regular file');
  await write({ '': '' });
  await fs.truncate(path, MAX_LEASE_FILE_BYTES + 1);
  await expect(leasesOf()).rejects.toThrow('limit of 64 MiB');
  expect(readFile).not.toHaveBeenCalled();
});
