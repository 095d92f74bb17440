import fc from 'fast-check';
import { checkNewMachine } from '../../domain/machine/check.js';
import { parseCredentials } from '../../domain/machine/credentials.js';
import { UID_TAG } from '../../domain/machine/ownership.js';
import { outlineProviderSpec, parseProviderSpec } from '../../domain/machine/provider-spec.js';
import { runRequest, userDataProblem } from '../../domain/machine/run-request.js';
import { formatIssue } from '../../domain/resource/validation.js';
import { base64, credentialsFile, machineManifest, providerSpec } from './fixtures.js';

const owner = { name: 'cloud-0', uid: '7d1c', clusterId: 'edge' };
const placement = { resourceGroupId: 'rg-main', securityGroupIds: ['sg-nodes'], vSwitchId: 'vsw-a' };
const specOf = (changes) => parseProviderSpec(providerSpec(changes)).spec;
const requestFor = (changes) => runRequest(owner, specOf(changes), placement);
const tagsIn = (request) =>
  Object.keys(request)
    .filter((name) => /^Tag\.\d+\.Key$/.test(name))
    .map((name) => [request[name], request[name.replace('Key', 'Value')]]);

describe('the provider spec', () => {
  test('matches keys in any letter case', () => {
    const { regionId, ...rest } = providerSpec({
      TAG: [{ Key: 'a', value: 'b' }],
      dataDisk: [{ SIZE: 20, SnapshotID: 's-1' }],
    });
    expect(parseProviderSpec({ ...rest, RegionID: regionId })).toMatchObject({
      warnings: [],
      spec: { regionId, tag: [{ key: 'a', value: 'b' }], dataDisk: [{ size: 20, snapshotId: 's-1' }] },
    });
  });

  test('warns of unknown keys by name and never by value', () => {
    const { spec, warnings } = parseProviderSpec(providerSpec({ password: 'hunter2', systemDisk: { sise: 4711 } }));
    expect(spec).toBeDefined();
    expect(warnings.map(formatIssue)).toEqual([
      'password: is obsolete; use userDataSecret',
      'systemDisk.sise: unknown field; did you mean "size"?',
    ]);
  });

  test.each([
    [{ imageId: '' }, 'imageId: is required'],
    [{ vSwitch: null }, 'vSwitch: is required'],
    [{ credentialsSecret: undefined }, 'credentialsSecret: is required'],
    [{ credentialsSecret: { name: '../other' } }, 'credentialsSecret.name: must be the name of a Secret'],
    [{ regionId: 'cn-a.example.com/' }, 'regionId: must be a region ID'],
    [{ REGIONID: 'cn-beijing' }, 'regionId: is given twice'],
    [{ securityGroups: [] }, 'securityGroups: needs at least one'],
    [{ securityGroups: [{ type: 'Tags', tags: [] }] }, 'securityGroups[0].tags: must not be empty'],
    [{ vSwitch: { type: 'ID', name: 'a' } }, 'vSwitch.id: must not be empty'],
    [{ resourceGroup: { type: 'Tags', tags: [{ Key: 'a' }] } }, 'resourceGroup.type: must be ID or Name'],
    [{ systemDisk: { size: 19 } }, 'systemDisk.size: must be a whole number from 20 to 2048'],
    [{ systemDisk: { size: '40Gi' } }, 'systemDisk.size: must be a whole number'],
    [{ dataDisk: [{ size: 10 }] }, 'dataDisk[0].size: must be 20 to 32768'],
    [{ dataDisk: [{ size: 20, diskPreservation: 'preserve' }] }, 'dataDisk[0].diskPreservation'],
    [{ dataDisk: Array(17).fill({ size: 20 }) }, 'dataDisk: takes at most 16'],
    [{ bandwidth: { internetMaxBandwidthIn: 11 } }, 'bandwidth.internetMaxBandwidthIn: must not exceed'],
    [{ tag: [{ key: 'aliyun-x' }] }, 'tag[0].key: must not start with aliyun'],
    [{ tag: [{ key: 'site', value: 'https://a' }] }, 'tag[0].value: must not'],
    [{ tag: [{ key: 'rack', value: 12 }] }, 'tag[0].value: must be text'],
  ])('refuses %j and names the field', (changes, problem) => {
    expect(parseProviderSpec(providerSpec(changes)).issues.map(formatIssue)).toEqual([
      expect.stringContaining(problem),
    ]);
  });

  test('never throws, whatever a field holds', () => {
    const keys = [
      ...Object.keys(providerSpec()),
      'tag',
      'dataDisk',
      'bandwidth',
      'systemDisk',
      '__proto__',
      'constructor',
    ];
    const property = fc.property(fc.constantFrom(...keys), fc.jsonValue(), (key, value) => {
      const parsed = parseProviderSpec(providerSpec({ [key]: value }));
      expect((parsed.spec === undefined) === parsed.issues.length > 0).toBe(true);
      expect(outlineProviderSpec(value).isEcs).toBe(false);
    });
    fc.assert(property, { seed: 6, numRuns: 300 });
  });

  test.each([
    [{ kind: 'AlibabaCloudMachineProviderConfig' }, true],
    [{ RegionId: 'cn-beijing' }, true],
    [{ kind: 'AWSMachineProviderConfig', regionId: 'cn-beijing' }, false],
    [{ region: 'us-east-1' }, false],
    [undefined, false],
  ])('%j is for ECS: %s', (value, isEcs) => expect(outlineProviderSpec(value).isEcs).toBe(isEcs));
});

describe('the create request', () => {
  test('keeps a PreserveDisk data disk when the instance is deleted', () => {
    const dataDisk = [
      { Size: 100, DiskPreservation: 'PreserveDisk', DiskEncryption: 'encrypted', Name: 'db' },
      { size: 20, diskName: 'tmp' },
    ];
    expect(requestFor({ dataDisk })).toMatchObject({
      'DataDisk.1.DeleteWithInstance': 'false',
      'DataDisk.1.Encrypted': 'true',
      'DataDisk.1.DiskName': 'db',
      'DataDisk.2.DeleteWithInstance': 'true',
      'DataDisk.2.DiskName': 'tmp',
    });
  });

  test('leaves out what is unset, zero or empty', () => {
    const request = requestFor({
      vpcId: '',
      ramRoleName: '',
      systemDisk: { size: 0, name: '' },
      bandwidth: { internetMaxBandwidthOut: 0 },
    });
    expect(Object.fromEntries(Object.entries(request).filter(([name]) => !name.startsWith('Tag.')))).toEqual({
      ClientToken: 'metalflow-7d1c',
      RegionId: 'cn-hangzhou',
      InstanceType: 'ecs.g6.large',
      ImageId: 'm-linux',
      InstanceName: 'cloud-0',
      HostName: 'cloud-0',
      Amount: '1',
      MinAmount: '1',
      ResourceGroupId: 'rg-main',
      'SecurityGroupIds.1': 'sg-nodes',
      VSwitchId: 'vsw-a',
      Tenancy: 'default',
    });
  });

  test('lets no user tag override a reserved one', () => {
    const keys = [
      'team',
      'Name',
      'GISV',
      UID_TAG,
      'kubernetes.io/cluster/other',
      'kubernetes-sigs/cluster-api',
      'constructor',
    ];
    const tag = [...keys.map((key) => ({ key, value: 'mine' })), { key: 'team', value: 'second' }];
    expect(tagsIn(requestFor({ tag }))).toEqual([
      ['team', 'mine'],
      ['constructor', 'mine'],
      ['kubernetes.io/cluster/edge', 'owned'],
      ['Name', 'cloud-0'],
      ['kubernetes-sigs/cluster-api', 'cluster-api-provider-alibaba'],
      [UID_TAG, '7d1c'],
      ['sigs.k8s.io/cloud-provider-alibaba/origin', 'ocp'],
      ['GISV', 'ocp'],
    ]);
  });

  test('checks the host name, the number of tags and the size of user data beforehand', () => {
    const issuesOf = (name, changes) => checkNewMachine(machineManifest({ name }, changes)).issues?.map(formatIssue);
    const tags = (length) => ({ tag: Array.from({ length }, (_, index) => ({ key: `k${index}` })) });
    expect(issuesOf('cloud-0', tags(14))).toBeUndefined();
    expect(issuesOf('cloud-0', tags(15))).toEqual(['spec.providerSpec.value.tag: takes at most 14 tags; remove 1']);
    for (const name of ['a', 'a--b', 'a'.repeat(65)]) {
      expect(issuesOf(name, {})).toEqual([expect.stringContaining('metadata.name')]);
    }
    expect(userDataProblem(base64('x'.repeat(32768)))).toBeUndefined();
    expect(userDataProblem(base64('x'.repeat(32769)))).toContain('32769 bytes');
  });
});

describe('a credentials Secret', () => {
  const key = { accessKeyId: 'LTAI5t', accessKeySecret: 's3cr3t' };
  const file = credentialsFile(key);

  test.each([
    ['a plain file', { credentials: base64(file) }],
    ['a file with a BOM and CRLF', { credentials: base64(`\ufeff${file.replaceAll('\n', '\r\n')}`) }],
    ['a UTF-16 file', { credentials: base64(`\ufeff${file}`, 'utf16le') }],
    [
      'comments and other sections',
      { credentials: base64(`# keys\n[other]\naccess_key_id = no\n${file.replace('key\n', 'key # static\n')}`) },
    ],
    ['the two-key form', { accessKeyID: base64('LTAI5t\n'), accessKeySecret: base64('s3cr3t\n') }],
  ])('is read from %s', (_, data) => expect(parseCredentials(data)).toEqual({ key }));

  test.each([
    [file.replace('= access_key', '= ecs_ram_role'), 'has type ecs_ram_role, which is not supported'],
    [file.replace('= access_key', '= s3cr3t'), 'has no known type'],
    [file.replace('[default]', '[prod]'), 'has no [default] section'],
    [file.replace('s3cr3t', ''), 'has no value for access_key_secret'],
    [file.replace('s3cr3t', '“s3cr3t”'), 'outside ASCII in access_key_secret'],
  ])('is refused without being quoted (%#)', (text, problem) => {
    const parsed = parseCredentials({ credentials: base64(text) });
    expect(parsed).toEqual({ problem: expect.stringContaining(problem) });
    expect(parsed.problem).not.toContain('s3cr3t');
  });
});
