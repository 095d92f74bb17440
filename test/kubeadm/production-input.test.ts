import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { parse } from 'smol-toml';
import { encrypt } from '../../adapters/backups/age.js';
import { archiveInFile, decrypted, readAgeKeys } from '../../client/backup/archive.js';
import { chooseCopy } from '../../client/backup/copies.js';
import { createAuthority } from '../../client/stack/certificates.js';
import { secretValuesOf } from '../../domain/charts/values.js';
import { filesNamedBy, hashFiles } from '../../domain/features/files/references.js';
import { hostsFileOf, renderHostsFiles, withRegistries } from '../../domain/features/registries/hosts-files.js';
import { INSTALLERS } from '../../domain/installers/index.js';
import { overdueConditionOf, withBackupAge } from '../../domain/kubeadm/backup/age.js';
import { checkProvisioning } from '../../domain/provisioning/parse.js';
import { serverLoginOf } from '../../domain/resource/login-secret.js';
import { formatIssue } from '../../domain/resource/validation.js';

const faultsOf = (kubeadm) => {
  const spec = { masters: [{ cp: { address: '192.0.2.11' } }], kubeadm: { version: '1.34.3', ...kubeadm } };
  return checkProvisioning({ metadata: { name: 'edge' }, spec }, INSTALLERS).issues?.map(formatIssue) ?? [];
};
const chart = (more) => ({ charts: { a: { chart: 'oci://r.test/a', version: '1.0.0', ...more } } });
const flag = (name, value) => ({ ClusterConfiguration: { apiServer: { extraArgs: [{ name, value }] } } });
const secretOf = (data) => ({
  metadata: { namespace: 'default', name: 'login' },
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString('base64')])),
});

test.each([
  [chart({ chart: './local' }), 'charts.a.chart'],
  [chart({ chart: 'file:///etc/passwd' }), 'charts.a.chart'],
  [chart({ chart: '--post-renderer=x' }), 'charts.a.chart'],
  [chart({ chart: 'https://kim:word@r.test/a.tgz' }), 'A login belongs in the Secret'],
  [chart({ chart: 'name' }), 'needs a repository'],
  [chart({ version: 1.2 }), 'one exact version'],
  [chart({ version: '^1.0.0' }), 'one exact version'],
  [chart({ after: ['a'] }), 'circle'],
  [chart({ after: ['b'] }), 'names b'],
  [{ registries: { '../etc': {} } }, 'registries'],
  [{ registries: { 'docker.io': { mirrors: ['mirror.test'] } } }, 'such as https://mirror.example.com'],
  [{ files: { a: {} } }, 'either configMap or secretName'],
  [{ config: flag('audit-policy-file', '{files}/audit/policy.yaml') }, 'needs the entry audit'],
  [{ encryptSecrets: true, config: flag('encryption-provider-config', '/etc/own') }, 'beside your own'],
  [{ kubeProxy: false }, 'Flannel'],
  [{ backup: { schedule: '@daily', s3: { url: 's3://bucket', secretName: 's3' } } }, 'https://s3.example.com/bucket'],
  [{ backup: { schedule: '@daily', encryptTo: [`age1${'q'.repeat(58)}`] } }, 'checksum'],
])('%j is refused', (kubeadm, words) => {
  expect(faultsOf(kubeadm)).toEqual([expect.stringContaining(words)]);
});

test('a private key in encryptTo is refused, and not repeated', async () => {
  const key = await generateIdentity();
  const [fault] = faultsOf({ backup: { schedule: '@daily', encryptTo: [key] } });
  expect(fault).toContain('age public key');
  expect(fault).not.toContain(key.slice(16, 30));
});

describe('a Secret as users save it', () => {
  test('gives the same login', async () => {
    const { cert } = await createAuthority('test');
    const login = { username: 'kim', password: 'a:b"c', ca: cert };
    const config = (server, entry) => ({ '.dockerconfigjson': JSON.stringify({ auths: { [server]: entry } }) });
    for (const data of [
      { username: 'kim\n', password: '\uFEFFa:b"c\r\n' },
      config('https://index.docker.io/v1/', { auth: btoa('kim:a:b"c\n') }),
      config('docker.io', { username: 'kim', password: 'a:b"c' }),
    ])
      expect(serverLoginOf(secretOf({ ...data, 'ca.crt': cert.replaceAll('\n', '\r\n') }), 'docker.io')).toEqual(login);
  });

  test.each([
    [{ username: 'kim' }, 'needs both'],
    [{ '.dockerconfigjson': '{"auths": {"other.test": {}}, "credsStore": "desktop"}' }, 'Its servers are: other.test'],
    [{ 'ca.crt': 'not a certificate' }, 'must be PEM'],
    [{ username: 'kim', password: Buffer.from('\uFEFFword', 'utf16le') }, 'Save it as UTF-8'],
  ])('or a message that names the cause: %j', (data, words) => {
    expect(() => serverLoginOf(secretOf(data), 'r.test')).toThrow(words);
  });

  test.each(['key: "hunter2', 'key: *hunter2', 'hunter2: 1\nhunter2: 2\n  x: [', '- hunter2'])(
    'whose values are %j is not quoted',
    (text) => {
      expect(() => secretValuesOf(secretOf({ 'values.yaml': text }))).toThrow(
        /^The Secret default\/login (?![^]*hunter2)/,
      );
    },
  );
});

test("a mirror's path, its own CA and any password reach containerd as they are", () => {
  const password = '"\\\n[x] = \'';
  const registries = {
    'docker.io': { mirrors: ['https://h.test/hub', 'http://plain.test:5000'] },
    'h.test': { username: 'kim', password, ca: 'PEM' },
  };
  const files = renderHostsFiles('docker.io', registries, { read: () => undefined });
  const { server, host } = parse(files.find(({ path }) => path === hostsFileOf('docker.io')).content);
  expect([server, ...Object.keys(host)]).toEqual([
    'https://registry-1.docker.io',
    'https://h.test/v2/hub',
    'http://plain.test:5000/v2',
  ]);
  expect(host['https://h.test/v2/hub'].ca).toContain('/h.test/');
  const { registry } = parse(withRegistries('version = 3', registries, {})).plugins['io.containerd.cri.v1.images'];
  expect(registry.configs['h.test'].auth.password).toBe(password);
});

test('a file that a named file mentions counts as named', () => {
  const texts = {
    'hook/config': 'certificate-authority: ca.crt',
    'hook/ca.crt': '',
    'hook/notes': '',
    'other/ca.crt': '',
  };
  const hashes = hashFiles(new Map(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)])));
  expect(Object.keys(filesNamedBy('{files}/hook/config', hashes))).toEqual(['hook/ca.crt', 'hook/config']);
});

test('a backup is overdue once its schedule has come round twice', () => {
  const at = (status, time) => withBackupAge(status, '0 3 * * *', new Date(time));
  const verdicts = (status) =>
    ['2027-01-03T02:59Z', '2027-01-03T03:01Z'].map((time) => overdueConditionOf(at(status, time)).status);
  expect(verdicts({ kubeadm: { lastBackup: { at: '2027-01-01T03:00:01Z' } } })).toEqual(['False', 'True']);
  const withNone = at({}, '2027-01-01T12:00Z');
  expect(verdicts(withNone)).toEqual(['False', 'True']);
  expect(overdueConditionOf(at(at(withNone, '2027-01-04'), '2027-01-04T01:00Z')).status).toBe('True');
  expect(withBackupAge(withNone, undefined, new Date()).conditions).toEqual([]);
});

test('`--from latest` never guesses', () => {
  const copies = [
    { id: 'new', identity: 'b', encrypted: true },
    { id: 'new', identity: 'b', place: 'master' },
    { id: 'old', identity: 'a' },
  ];
  expect(chooseCopy({ copies, failures: [], identity: 'a' }, 'latest', true).id).toBe('old');
  expect(chooseCopy({ copies, failures: [], identity: 'b' }, 'latest', false).place).toBe('master');
  expect(() => chooseCopy({ copies, failures: [] }, 'latest', true)).toThrow('several clusters');
  expect(() => chooseCopy({ copies, failures: ['down'], identity: 'b' }, 'latest', true)).toThrow('A newer backup');
  expect(chooseCopy({ copies, failures: ['down'] }, 'old', true).id).toBe('old');
  expect(() => chooseCopy({ copies, failures: [] }, 'other', true)).toThrow('There are new, old');
});

test('an age key opens its archive however it was saved, and a cut archive is an error', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'age-'));
  const save = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));
  const [key, plain] = [await generateIdentity(), Buffer.alloc(200_000, 'x')];
  const sealed = await buffer(await encrypt(Readable.from([plain]), [await identityToRecipient(key)]));
  const open = async (archive, keyFile) =>
    decrypted(await archiveInFile(save('archive', archive)), await readAgeKeys(save('key', keyFile))).read(buffer);
  try {
    for (const keyFile of [key, `# created\r\n${key}\r\n`, Buffer.from(`\uFEFF${key}\r\n`, 'utf16le')])
      expect((await open(sealed, keyFile)).equals(plain)).toBe(true);
    await expect(open(sealed, await identityToRecipient(key))).rejects.toThrow('AGE-SECRET-KEY-1');
    await expect(open(sealed, await generateIdentity())).rejects.toThrow('another key');
    await expect(open(sealed.subarray(0, -100), key)).rejects.toThrow();
  } finally {
    rmSync(folder, { recursive: true });
  }
});
