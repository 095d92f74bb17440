import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { parseHostAddress } from '../../domain/network/address.js';
import { parseMac } from '../../domain/network/mac.js';
import { kudJob } from '../../domain/kud/job.js';
import { INSTALLERS } from '../../domain/installers/index.js';
import { checkProvisioning, parseProvisioning } from '../../domain/provisioning/parse.js';
import { workflowIdOf } from '../../domain/resource/installation.js';
import { DNS_SUBDOMAIN, objectNameFor } from '../../domain/resource/names.js';
import { formatIssue } from '../../domain/resource/validation.js';

const A = { 'mac-address': '52:54:00:00:00:0a' };
const B = { 'mac-address': '52:54:00:00:00:0b' };
const manifest = (spec, metadata = {}) => ({
  metadata: { name: 'edge', ...metadata },
  spec: { masters: [{ m: A }], ...spec },
});
const faultsOf = (spec, metadata = {}) =>
  checkProvisioning(manifest(spec, metadata), INSTALLERS).issues?.map(formatIssue) ?? [];
const rolesOf = (spec) =>
  parseProvisioning(manifest(spec)).nodes.map(({ name, roles }) => `${name}:${roles.join('+')}`);

describe('nodes', () => {
  test.each([
    ['no workers', {}, ['m:master+worker']],
    ['an empty workers field', { workers: null }, ['m:master+worker']],
    ['a worker', { workers: [{ w: B }] }, ['m:master', 'w:worker']],
    ['a master as a null', { workers: [{ m: null }, { w: B }] }, ['m:master+worker', 'w:worker']],
    ['the only master as an empty entry', { workers: [{}, { w: B }] }, ['m:master+worker', 'w:worker']],
    [
      'a master with its MAC spelt otherwise',
      { workers: [{ m: { 'mac-address': '52-54-00-00-00-0A ' } }] },
      ['m:master+worker'],
    ],
    [
      'two names in one entry',
      { masters: [{ 'node-10': B, 'node-1': A }], workers: [{ 'node-1': {} }] },
      ['node-1:master+worker', 'node-10:master'],
    ],
  ])('%s', (_, spec, roles) => expect(rolesOf(spec)).toEqual(roles));

  test.each([
    [{ masters: [] }, 'spec.masters: needs at least one master'],
    [{ masters: [{ a: A }, { b: B }], workers: [{}] }, /^spec.workers\[0\]: .*write "a: \{\}"/],
    [{ workers: [{ m: B }] }, /^spec.workers\[0\].m.mac-address: differs from spec.masters\[0\].m/],
    [{ workers: [{ w: A }] }, /^spec.workers\[0\].w.mac-address: is also that of m/],
    [{ workers: [{ w: {} }] }, /^spec.workers\[0\].w: has no way to find its host/],
    [{ workers: [{ w: { ...B, selector: {} } }] }, /has mac-address and selector; keep one/],
    [{ workers: [{ w: { selector: {}, memory: '64GB' } }] }, /^spec.workers\[0\].w.memory: must be a quantity/],
    [{ workers: [{ w: { 'mac-address': 525400000011 } }] }, /YAML read it as a number; put it in quotes/],
    [{ workers: [{ w: { mac_adress: 'x' } }] }, /mac_adress: unknown field; did you mean "mac-address"/],
    [{ workers: [{ w: { address: '010.0.0.1' } }] }, /address: must be an IP address or a DNS name/],
    [{ workers: [{ w: { ...B, labels: { a: 'b' } } }] }, /labels: works only with spec.kubeadm/],
    [{ deletionPolicy: 'Reset' }, /^spec.deletionPolicy: works only with spec.kubeadm/],
    [{ podSubnet: '10.0.0.0/8' }, /did you mean "PodSubnet"/],
    [{ PodSubnet: '10.0.0.0/33' }, /^spec.PodSubnet: must be a subnet/],
    [{ kud: { timeout: 30 } }, /^spec.kud.timeout: must be a duration with a unit/],
  ])('%j is refused', (spec, fault) =>
    expect(faultsOf(spec)).toEqual([expect.stringMatching(fault instanceof RegExp ? fault : new RegExp(`^${fault}`))]),
  );

  test('all faults are reported at once', () => {
    const faults = faultsOf(
      { workers: [{ w: A }, { x: { 'mac-address': 'nope' } }], KUDPlugins: ['-x'] },
      { name: 'n'.repeat(64) },
    );
    expect(faults.map((fault) => fault.split(':')[0]).sort()).toEqual([
      'metadata.name',
      'spec.KUDPlugins[0]',
      'spec.workers[0].w.mac-address',
      'spec.workers[1].x.mac-address',
    ]);
  });

  test('more nodes than the limit are refused with the limit', () => {
    const workers = Array.from({ length: 2000 }, (_, index) => ({ [`w${index}`]: { selector: {} } }));
    expect(faultsOf({ workers })).toEqual(['spec: has 2001 nodes, and a cluster may have at most 2000']);
  });

  test('no JSON makes the check throw', () => {
    const field = fc.constantFrom(
      'masters',
      'workers',
      'ssh',
      'kud',
      'kubeadm',
      'PodSubnet',
      'mac-address',
      'selector',
      'address',
      '__proto__',
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 5 },
        fc.jsonValue({ maxDepth: 0 }),
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(field, tie('value'), { maxKeys: 3 }),
      ),
    }));
    fc.assert(
      fc.property(
        value,
        (spec) => typeof checkProvisioning({ metadata: { name: 'edge' }, spec }, INSTALLERS).ok === 'boolean',
      ),
      { seed: 5, numRuns: 1000 },
    );
  });
});

describe('shell and inventory text', () => {
  const fields = {
    'the cluster': (text) => [{}, { labels: { cluster: text } }],
    'a node': (text) => [{ masters: [{ [text]: A }] }],
    'an address': (text) => [{ masters: [{ m: { address: text } }] }],
    'a MAC': (text) => [{ masters: [{ m: { 'mac-address': `${A['mac-address']}${text}` } }] }],
    'a Machine': (text) => [{ masters: [{ m: { machine: text } }] }],
    'the subnet': (text) => [{ PodSubnet: `10.0.0.0/8${text}` }],
    'a plugin': (text) => [{ KUDPlugins: [text] }],
    'the user': (text) => [{ ssh: { user: text } }],
    'the Secret': (text) => [{ ssh: { secretName: text } }],
    'the bastion': (text) => [{ ssh: { bastion: { address: text } } }],
    "the bastion's user": (text) => [{ ssh: { bastion: { address: 'b', user: text } } }],
  };
  test.each(Object.keys(fields))('is refused in %s', (field) => {
    for (const text of [
      'a;id',
      'a b',
      '$(id)',
      '`id`',
      "a'b",
      'a"b',
      'a\nb',
      '--x',
      '{{7*7}}',
      'a=b',
      '../x',
      'a[1:9]',
    ]) {
      expect([text, faultsOf(...fields[field](text)).length > 0]).toEqual([text, true]);
    }
  });

  test("the Job's script, run by a real shell, puts the key and hosts.ini in place and calls the installer", () => {
    const root = mkdtempSync(join(tmpdir(), 'kud-'));
    const { spec } = parseProvisioning(manifest({ PodSubnet: '10.9.0.0/16', KUDPlugins: ['emco', 'bpa'] }));
    const job = kudJob({ name: 'edge', ssh: spec.ssh, revision: {} }, spec, { number: 1 }, 'kud');
    for (const [folder, file] of [
      ['.ssh', 'ssh-privatekey'],
      ['etc/metalflow', 'hosts.ini'],
    ]) {
      mkdirSync(join(root, folder), { recursive: true });
      writeFileSync(join(root, folder, file), file);
    }
    writeFileSync(join(root, 'installer'), '#!/bin/sh\nprintf "%s|" "$@"', { mode: 0o755 });

    const relocated = job.spec.template.spec.containers[0].args[0].replaceAll(' /', ' ./');
    expect(execFileSync('sh', ['-c', relocated], { cwd: root, encoding: 'utf8' })).toBe(
      '--cluster|edge|--network|10.9.0.0/16|--plugins|emco|bpa|',
    );
    expect(
      ['root/.ssh/id_rsa', 'opt/kud/multi-cluster/edge/hosts.ini'].map((file) =>
        readFileSync(join(root, file), 'utf8'),
      ),
    ).toEqual(['ssh-privatekey', 'hosts.ini']);
    rmSync(root, { recursive: true });
  });
});

describe('names', () => {
  test('every spelling of a MAC has one value', () => {
    const bytes = fc
      .array(fc.nat(255), { minLength: 6, maxLength: 6 })
      .map((list) => list.map((byte) => byte.toString(16).padStart(2, '0')));
    const property = fc.property(
      bytes,
      fc.constantFrom(':', '-', '.', '', ' '),
      (pairs, between) => parseMac(` ${pairs.join(between).toUpperCase()}`) === pairs.join(':'),
    );
    fc.assert(property, { seed: 1 });
  });

  test.each([
    '10.1',
    '0x7f.1',
    '2130706433',
    '10.0.0.256',
    '10.0.0.1/24',
    '10.0.0.1:22',
    'fe80::1',
    '0.0.0.0',
    '169.254.169.254',
    '',
  ])('%j is no address of a host', (text) => expect(parseHostAddress(text)).toBeUndefined());

  test('any text gives a valid object name of its own', () => {
    const property = fc.property(fc.string({ maxLength: 400, size: 'max' }), (text) => {
      const name = objectNameFor(text);
      return DNS_SUBDOMAIN.test(name) && name.length <= 253 && name !== objectNameFor(`${text}!`);
    });
    fc.assert(property, { seed: 2 });
  });

  test('workflow IDs are readable, short enough for SQL, and differ between installations', () => {
    expect(workflowIdOf('a1b2c3', { kind: 'Provisioning', namespace: 'edge', name: 'site-1' })).toBe(
      'provisioning/edge/site-1@a1b2c3',
    );
    const ids = ['a', 'b'].map((last) =>
      workflowIdOf('a1b2c3', { kind: 'Software', namespace: 'n'.repeat(63), name: 'x'.repeat(252) + last }),
    );
    expect([new Set(ids).size, ids[0].length < 200]).toEqual([2, true]);
  });
});
