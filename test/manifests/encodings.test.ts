import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { Credentials } from '../../adapters/ssh/credentials.js';
import { parseLeaseFile } from '../../domain/leases/parse.js';
import { decodeLossily } from '../../domain/manifests/encoding.js';
import { utf16be, utf16le } from './samples.js';

const utf32 = (text) => Buffer.concat([...text].map((character) => utf16le(`${character}\0`)));

test.each([
  ['a zero byte after the first character', Buffer.from('ab\0c'), 'ab\0c'],
  ['the zeros that a crash leaves at the start', Buffer.from('\0\0\0\0a'), '\0\0\0\0a'],
  ['UTF-16LE whose first character ends in a zero byte', utf16le('\ufeff\u4e00'), '\u4e00'],
  ['UTF-16BE whose first character ends in a zero byte', utf16be('\ufeff\u4e00'), '\u4e00'],
  ['no bytes', Buffer.alloc(0), ''],
])('is not misled by %s', (_name, bytes, text) => {
  expect(decodeLossily(bytes)).toBe(text);
});

test('an SSH key in UTF-32 stalls as an invalid key', async () => {
  const api = { get: async () => ({ data: { id_rsa: utf32('\ufeffkey').toString('base64') } }) };
  await expect(new Credentials(api, {}).read('edge', 'ssh')).rejects.toMatchObject({ reason: 'SshKeyInvalid' });
});

test.each(['\ufeff', ''])('a lease file in UTF-32 is refused with the cause and the fix, with the mark %j', (mark) => {
  expect(() => parseLeaseFile(utf32(`${mark}lease 192.0.2.1 {\n}\n`))).toThrow(/UTF-32.*save the file as UTF-8/);
});

test('reads a kubeconfig that PowerShell has written as UTF-16', () => {
  const folder = mkdtempSync(join(tmpdir(), 'metalflow-kubeconfig-'));
  const kubeconfig = join(folder, 'config');
  const lines = [
    'clusters: [{name: a, cluster: {server: "https://127.0.0.1:1", certificate-authority: ca.crt}}]',
    'users: [{name: other, user: {token: t}}, {name: no, user: {tokenFile: token}}]',
    'contexts: [{name: a, context: {cluster: a, user: no}}]',
    'current-context: a',
  ];
  try {
    writeFileSync(kubeconfig, utf16le(`\ufeff${lines.join('\r\n')}`));
    const config = loadKubeconfig({ kubeconfig });
    expect(config.getCurrentCluster().caFile).toBe(join(folder, 'ca.crt'));
    expect(config.getCurrentUser().authProvider.config).toEqual({ tokenFile: join(folder, 'token') });
  } finally {
    rmSync(folder, { recursive: true });
  }
});
