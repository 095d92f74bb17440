import { execFileSync } from 'node:child_process';
import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import fc from 'fast-check';
import ssh2 from 'ssh2';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { Credentials } from '../../adapters/ssh/credentials.js';
import { aptFailure } from '../../adapters/os/debian/apt-output.js';
import { aptScript } from '../../adapters/os/debian/apt-script.js';
import { FrameReader } from '../../domain/ssh/frame.js';
import { listedKeys } from '../../domain/ssh/known-hosts.js';
import { isMet, parsePackages } from '../../domain/ssh/packages.js';
import { objectionToIdentity, parseIdentity } from '../../domain/ssh/preflight.js';
import { redact } from '../../domain/ssh/redact.js';
import { sh } from '../../domain/ssh/shell.js';
import type { SshTarget } from '../../domain/ssh/target.js';

const seeded = { seed: 22, numRuns: 200 };

test('any text comes out of a real shell as the one word that went in', () => {
  const unit = fc.constantFrom(...`'"\\$\`!*?[]{}()<>|&;#~= \t\n-a1é`);
  const words = fc.sample(fc.string({ unit }), { ...seeded, numRuns: 2000 });
  expect(
    execFileSync('sh', { input: sh`printf '%s\000' ${words}` })
      .toString()
      .split('\0'),
  ).toEqual([...words, '']);
});

test('a frame gives back its bytes and status however the stream is cut', () => {
  const marker = '<marker>';
  fc.assert(
    fc.property(fc.uint8Array(), fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 }), (bytes, sizes) => {
      const content = Buffer.concat([bytes, Buffer.from('<mark')]);
      const stream = Buffer.concat([Buffer.from(`hello <ma${marker}`), content, Buffer.from(`${marker}007bye`)]);
      const reader = new FrameReader(marker);
      const parts = [];
      for (let at = 0; at < stream.length;)
        parts.push(reader.read(stream.subarray(at, (at += sizes[parts.length % sizes.length]))));
      expect([Buffer.concat(parts), reader.status]).toEqual([content, 7]);
    }),
    seeded,
  );
});

test.each([
  ['a\n-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----\nb', 'a\n[redacted]\nb'],
  ['AAAA\nBB==\n-----END PRIVATE KEY-----\nb', '[redacted]\nb'],
  [
    `--token abcdef.0123456789abcdef --certificate-key ${'a'.repeat(64)}`,
    '--token [redacted] --certificate-key [redacted]',
  ],
  [`Using certificate key:\n${'0'.repeat(64)}`, 'Using certificate key:\n[redacted]'],
  ['client-key-data: QUJD', 'client-key-data: [redacted]'],
  ['http://me:p@ss@proxy:3128/a@b', 'http://[redacted]@proxy:3128/a@b'],
  [`sha256:${'a'.repeat(64)}`, `sha256:${'a'.repeat(64)}`],
])('redacts %j', (text, expected) => {
  expect(redact(text)).toBe(expected);
});

test('known_hosts is read as OpenSSH reads it', () => {
  const file = [
    '# 10.0.0.1 t commented',
    'other,10.0.0.1 t plain a comment\r',
    '10.0.0.10 t longer',
    '[10.0.0.1]:2222 t port',
    '10.0.?.*,!10.0.0.2 t wildcard',
    '@revoked * t stolen',
    '@cert-authority * t authority',
    `${'*a'.repeat(200)}b t stars`,
  ].join('\n');
  expect(listedKeys(file, '10.0.0.1', 22)).toEqual({ trusted: ['t plain', 't wildcard'], revoked: ['t stolen'] });
  expect(listedKeys(file, '10.0.0.1', 2222).trusted).toEqual(['t port']);
  expect(listedKeys(file, '10.0.0.2', 22).trusted).toEqual([]);
  expect(listedKeys(file, 'a'.repeat(250), 22).trusted).toEqual([]);
});

test("a bond member's permanent MAC counts as owned", () => {
  const identity = parseIdentity('1000\n52:54:00:00:00:01\n52:54:00:00:00:01\n\n52:54:00:00:00:AB\n');
  expect(objectionToIdentity({ mac: '52:54:00:00:00:ab' } as SshTarget, identity)).toBeUndefined();
  expect(objectionToIdentity({ mac: '52:54:00:00:00:ac' } as SshTarget, identity)?.reason).toBe('WrongHost');
});

describe('private keys', () => {
  const read = (fields: Record<string, string | Buffer>) => {
    const data = Object.fromEntries(
      Object.entries(fields).map(([name, value]) => [name, Buffer.from(value).toString('base64')]),
    );
    return new Credentials({ get: async () => ({ data }) } as unknown as KubeApi, {}).read('site', 'key');
  };
  const pkcs8 = (key: KeyObject, encryption = {}) => key.export({ type: 'pkcs8', format: 'pem', ...encryption });
  const ed25519 = (seed: Buffer) =>
    createPrivateKey({
      key: Buffer.concat([Buffer.from('302e020100300506032b657004220420', 'hex'), seed]),
      format: 'der',
      type: 'pkcs8',
    });
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  const openssh = ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 });
  const locked = ssh2.utils.generateKeyPairSync('ecdsa', {
    bits: 256,
    passphrase: 'open up',
    cipher: 'aes256-ctr',
    rounds: 1,
  });

  test.each([
    ['RSA PKCS#1', { id_rsa: rsa.export({ type: 'pkcs1', format: 'pem' }) }],
    ['RSA PKCS#8', { id_rsa: pkcs8(rsa) }],
    ['EC SEC1', { id_rsa: ec.export({ type: 'sec1', format: 'pem' }) }],
    [
      'encrypted EC PKCS#8',
      { id_rsa: pkcs8(ec, { cipher: 'aes-256-cbc', passphrase: 'open up' }), passphrase: 'open up' },
    ],
    ['encrypted OpenSSH', { 'ssh-privatekey': locked.private, passphrase: 'open up' }],
    ['a passphrase that is not needed', { id_rsa: openssh.private, passphrase: 'open up' }],
    ['CRLF, a BOM and no final newline', { id_rsa: `\ufeff${openssh.private.trim().replaceAll('\n', '\r\n')}` }],
    ['spaces at the ends of its lines, as a terminal pastes it', { id_rsa: openssh.private.replaceAll('\n', ' \n') }],
    ['UTF-16', { id_rsa: Buffer.from(`\ufeff${openssh.private}`, 'utf16le') }],
  ])('%s signs', async (_title, fields) => {
    const { key } = await read(fields);
    expect(key.verify('data', key.sign('data'))).toBe(true);
  });

  test('Ed25519 in PKCS#8 stays the same key, also where its bytes start with a zero', async () => {
    const keys = [...Array(2000).keys()].map((index) =>
      ed25519(Buffer.from(index.toString(16).padStart(4, '0').padEnd(64, 'f'), 'hex')),
    );
    const publicOf = (key: KeyObject) => Buffer.from(key.export({ format: 'jwk' }).x!, 'base64url');
    for (const original of [keys[0], keys[128], keys[1999], ...keys.filter((key) => publicOf(key)[0] === 0)]) {
      const { key } = await read({ id_rsa: pkcs8(original) });
      expect([key.getPublicSSH().subarray(-32), key.verify('data', key.sign('data'))]).toEqual([
        publicOf(original),
        true,
      ]);
    }
  });

  test.each([
    [{ id_rsa: openssh.public }, 'holds a public key'],
    [{ id_rsa: locked.private, passphrase: 'open up\n' }, 'has a passphrase that ends in a newline'],
    [{ id_rsa: locked.private, passphrase: 'wrong' }, 'holds an encrypted key that its passphrase does not open'],
    [{ id_rsa: locked.private }, 'holds an encrypted key. Store'],
    [{ id_rsa: 'nonsense' }, 'holds no RSA, ECDSA or Ed25519 private key'],
    [{ id_ed25519: openssh.private }, 'has no private key. Store it as id_rsa or ssh-privatekey'],
  ])('a useless one stalls by name (%#)', async (fields, words) => {
    await expect(read(fields)).rejects.toMatchObject({
      remedy: 'stall',
      reason: 'SshKeyInvalid',
      message: expect.stringContaining(`the Secret site/key ${words}`),
    });
  });
});

describe('dpkg and apt', () => {
  test('only a configured package of the native architecture is installed', () => {
    const rows = [
      'ok\tamd64\thold ok installed\t1',
      'ok\ti386\tinstall ok installed\t2',
      'rc\tall\tdeinstall ok config-files\t1',
      'half\tall\tinstall ok unpacked\t1',
    ];
    const packages = parsePackages(['amd64', ...rows].join('\n'), ['ok', 'rc', 'half']);
    const met = (state?: 'absent') => ['ok', 'rc', 'half'].filter((name) => isMet({ name, state }, packages.get(name)));
    expect([met(), met('absent'), packages.get('ok')?.version]).toEqual([['ok'], ['rc'], '1']);
  });

  test.each([{ name: '-o' }, { name: 'a*' }, { name: 'jq', version: '1-' }, { name: 'jq', version: '1/sid' }])(
    '%j never reaches apt',
    (wish) => {
      expect(() => aptScript([wish], new Map())).toThrow('is not a package');
    },
  );

  test.each([
    'E: Unable to locate package kubeadm',
    'E: Failed to fetch https://apt.example.com/kubeadm.deb  404  Not Found',
  ])("a signature that Debian 13's policy rejects is the cause of %s", (failure) => {
    const rejection =
      'W: GPG error: https://apt.example.com InRelease: Sub-process /usr/bin/sqv returned an error code (1), error message is: ' +
      'Error: Policy rejected packet type  Caused by:     Signature Packet v3 is not considered secure since 2026-02-01T00:00:00Z';
    expect(aptFailure(`== Updating the package lists\n${rejection}\n== Changing packages\n${failure}\n`)).toMatchObject(
      {
        remedy: 'stall',
        message: expect.stringMatching(/Packet v3[^]*relax the policy/),
      },
    );
  });

  test('a lock is to blame only if it was never freed', () => {
    const locked =
      '== Changing packages\nE: Could not get lock L. It is held by process 7 (unattended-upgr)\nWaiting for a lock: L\n';
    expect(aptFailure(locked)).toMatchObject({
      remedy: 'retry',
      reason: 'AptLocked',
      message: expect.stringContaining('unattended-upgr'),
    });
    const { reason, message } = aptFailure(`${locked}== Changing packages\nE: Unable to locate package x\n`);
    expect([reason, message.includes('lock L')]).toEqual(['PackageNotFound', false]);
  });
});
