import { parse as parseToml } from 'smol-toml';
import { parseAllDocuments } from 'yaml';
import { parseReport } from '../../adapters/kubeadm/parse-report.js';
import { configureContainerd } from '../../domain/features/containerd/config-file.js';
import { kubeadmSpec } from '../../domain/features/schema.js';
import { settingsOf } from '../../domain/features/settings.js';
import { refuseBackup } from '../../domain/kubeadm/backup/archive.js';
import { initConfig, joinConfig, nodeOptionsOf } from '../../domain/kubeadm/config.js';
import { storedFaults } from '../../domain/kubeadm/gate/faults.js';
import { installStateOf } from '../../domain/kubeadm/hosts/install-state.js';
import { labelPatchFor, labelsAndTaintsOf } from '../../domain/kubeadm/spec/labels-and-taints.js';
import { fixedSettingsOf } from '../../domain/kubeadm/spec/refused-edits.js';

const settings = (kubeadm = {}) => settingsOf({ kubeadm: kubeadmSpec.parse({ version: '1.34.3', ...kubeadm }) });

describe("kubeadm's configuration", () => {
  const node = { name: 'no', roles: ['master', 'worker'], labelling: { labels: {}, taints: [] } };
  const site = (kubeadm) => ({ name: 'edge', server: '192.0.2.10:6443', settings: settings(kubeadm) });
  const read = (text) => parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());

  test.each(['1.31.0', '1.37.0'])("is v1beta4 for %s, with the user's lists added to ours", (version) => {
    const extraArgs = [{ name: 'v', value: '2' }];
    const config = {
      InitConfiguration: { nodeRegistration: { kubeletExtraArgs: extraArgs } },
      ClusterConfiguration: { apiServer: { extraArgs, certSANs: ['api.example.com'] } },
      KubeletConfiguration: { maxPods: 42 },
    };
    const [init, cluster, kubelet] = read(initConfig(site({ version, config }), { ...node, ip: '192.0.2.11' }));
    expect(init).toMatchObject({
      apiVersion: 'kubeadm.k8s.io/v1beta4',
      localAPIEndpoint: { advertiseAddress: '192.0.2.11' },
      nodeRegistration: {
        name: 'no',
        taints: [],
        kubeletExtraArgs: [{ name: 'node-ip', value: '192.0.2.11' }, ...extraArgs],
      },
    });
    expect(cluster).toMatchObject({
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: 'kubernetes-api.metalflow.internal:6443',
      apiServer: { extraArgs, certSANs: ['192.0.2.10', 'api.example.com'] },
    });
    expect(kubelet).toMatchObject({ cgroupDriver: 'systemd', maxPods: 42 });
  });

  test.each([
    ['1.34.3', [], []],
    ['1.35.0', ['NumCPU'], ['SystemVerification', 'NumCPU']],
    ['1.35.0', ['all'], ['all']],
  ])(
    'for cgroup v1 under %s, with %j ignored, ignores %j, also in upgrades',
    (version, ignorePreflightErrors, ignored) => {
      const own = () => ({ nodeRegistration: { ignorePreflightErrors } });
      const config = {
        KubeletConfiguration: { failCgroupV1: false },
        InitConfiguration: own(),
        JoinConfiguration: own(),
      };
      const cluster = site({ version, config });
      for (const text of [initConfig(cluster, node), joinConfig(cluster, node, { file: '/f', token: 't' })])
        expect(read(text)[0].nodeRegistration.ignorePreflightErrors).toEqual(ignored);
      expect(nodeOptionsOf(cluster.settings).ignoredChecks).toEqual(ignored);
    },
  );

  test('makes only a master join the control plane', () => {
    const join = (roles) =>
      read(
        joinConfig(
          site(),
          { ...node, ip: '192.0.2.12', controlPlane: roles.includes('master') },
          { file: '/f', token: 't' },
        ),
      )[0];
    expect(join(['master']).controlPlane.localAPIEndpoint.advertiseAddress).toBe('192.0.2.12');
    expect(join(['worker']).controlPlane).toBeUndefined();
  });
});

describe("containerd's configuration", () => {
  const PAUSE = 'registry.example.com/pause:3.10.1';
  const RUNC = {
    containerd: { runtimes: { runc: { runtime_type: 'io.containerd.runc.v2', options: { SystemdCgroup: true } } } },
  };
  const merged = (text) => {
    const after = configureContainerd(text, PAUSE);
    expect(configureContainerd(after, PAUSE)).toBeUndefined();
    return parseToml(after);
  };

  test("starts from nothing, and from Docker's file that switches the CRI off", () => {
    const plugins = {
      'io.containerd.grpc.v1.cri': { sandbox_image: PAUSE, cni: { bin_dir: '/opt/cni/bin' }, ...RUNC },
    };
    expect(merged('')).toEqual({ version: 2, plugins });
    expect(merged('disabled_plugins = ["cri"]\r\n')).toEqual({ version: 2, disabled_plugins: [], plugins });
  });

  test("moves Debian's CNI folder, and keeps the host's own settings and their types", () => {
    const text = `version = 2
      [plugins."io.containerd.gc.v1.scheduler"]
      pause_threshold = 1.0
      mutation_threshold = 100
      [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = "/usr/lib/cni"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
      runtime_type = "io.containerd.runc.v2"`;
    expect(merged(text).plugins['io.containerd.grpc.v1.cri']).toMatchObject({
      cni: { bin_dir: '/opt/cni/bin' },
      containerd: { runtimes: { nvidia: {}, runc: {} } },
    });
    expect(configureContainerd(text, PAUSE)).toContain('pause_threshold = 1.0\nmutation_threshold = 100\n');
  });

  test("uses containerd 2's own keys in a file of version 3, and its list of CNI folders", () => {
    const text = `version = 3\n[plugins.'io.containerd.cri.v1.runtime'.cni]\nbin_dir = ''\nbin_dirs = ['/usr/lib/cni']`;
    expect(merged(text).plugins).toEqual({
      'io.containerd.cri.v1.images': { pinned_images: { sandbox: PAUSE } },
      'io.containerd.cri.v1.runtime': { ...RUNC, cni: { bin_dir: '', bin_dirs: ['/opt/cni/bin', '/usr/lib/cni'] } },
    });
  });

  test('is refused, unquoted, if it is broken or of version 1', () => {
    expect(() => merged('version = 2\npassword = "hunter2')).toThrow(
      /^\S+ is not valid TOML at line 2\. Fix or remove it\.$/,
    );
    expect(() => merged('[plugins.cri]\nsandbox_image = "x"')).toThrow('version 1');
  });
});

describe("a host's address in the cluster", () => {
  const report = (fields, mac = undefined) => {
    const all = {
      addresses: '2: eth0    inet 198.51.100.5/24 scope global eth0\n3: eth1    inet 192.0.2.11/24 scope global eth1',
      links: '2: eth0: <UP> link/ether 52:54:00:00:00:01\n3: eth1@if9: <UP> link/ether 52:54:00:00:00:02',
      defaultRoute: 'default via 198.51.100.1 dev eth0',
      ...fields,
    };
    const lines = Object.entries(all).map(([name, text]) => `${name} ${btoa(text)}`);
    return parseReport(lines.join('\n'), { from: 1_000_000, to: 1_030_000, mac });
  };

  test('is the one that we dial, not that of the default route', () => {
    expect(report({ resolved: '192.0.2.11 STREAM cp.example.com' }).ip).toBe('192.0.2.11');
  });

  test("is, behind NAT, that of the node's MAC, else of the default route, else unknown", () => {
    const resolved = '203.0.113.7 STREAM';
    expect(report({ resolved }, '52:54:00:00:00:02').ip).toBe('192.0.2.11');
    expect(report({ resolved }).ip).toBe('198.51.100.5');
    expect(report({ resolved, defaultRoute: '' }).ip).toBeUndefined();
  });

  test('a slow answer is no clock skew', () => {
    expect(['1020', '1130', '900'].map((time) => report({ time }).system.clockSkewSeconds)).toEqual([0, 100, -100]);
  });
});

describe('what a host holds', () => {
  const owner = { namespace: 'sites', cluster: 'edge', uid: 'u1' };
  const node = { hasKubernetes: true, begun: true, member: {}, owner, identity: 'ca-1' };
  test.each([
    ['a host that was reset by hand', { hasKubernetes: false }, {}, 'nothing'],
    ['our init that finished before its CA was recorded', {}, {}, 'member'],
    ['our node, for a Provisioning that was made again', {}, { uid: 'u2', identity: 'ca-1' }, 'member'],
    ['the same with no kubeconfig Secret', {}, { uid: 'u2' }, 'foreign'],
    ['a namesake with another CA', {}, { identity: 'ca-2' }, 'foreign'],
    ['our init that failed', { member: undefined }, {}, 'partial'],
    [
      "another cluster's init that failed",
      { member: undefined, owner: { ...owner, namespace: 'other' } },
      {},
      'foreign',
    ],
    ['a host that we prepared and someone else ran kubeadm on', { member: undefined, begun: false }, {}, 'foreign'],
    [
      "a node that isn't of Metalflow",
      { member: undefined, begun: false, owner: undefined },
      { identity: 'ca-1' },
      'foreign',
    ],
  ])('%s', (_what, report, { uid = 'u1', identity = undefined }, holding) => {
    expect(
      installStateOf({ ...node, ...report }, { revision: { namespace: 'sites', uid }, name: 'edge', identity }),
    ).toBe(holding);
  });
});

test("marks replace our earlier labels and taints, and leave other people's", () => {
  const theirs = { key: 'maintenance', effect: 'NoSchedule' };
  const controlPlane = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };
  const node = {
    metadata: {
      labels: { rack: 'r1', team: 'a' },
      annotations: { 'bpa.akraino.org/marks': `${controlPlane.key}:NoSchedule rack` },
    },
    spec: { taints: [controlPlane, theirs] },
  };
  const { metadata, spec } = labelPatchFor(
    node,
    labelsAndTaintsOf({ roles: ['master', 'worker'], labels: { zone: 'z1' } }),
  );
  expect([metadata.labels, spec.taints]).toEqual([{ rack: null, zone: 'z1', [controlPlane.key]: '' }, [theirs]]);
});

test.each([
  [{}, undefined],
  [{ version: '1.33.4' }, undefined],
  [{ version: '1.32.0' }, 'cannot read'],
  [{ version: '1.35.0' }, 'cannot read'],
  [{ identity: 'ca-2' }, 'another cluster'],
  [{ foundation: fixedSettingsOf(settings({ network: 'none' })) }, 'spec.kubeadm.network'],
])('a backup with %j', (difference, fault) => {
  const backup = { identity: 'ca-1', version: '1.34.1', foundation: fixedSettingsOf(settings()), ...difference };
  expect(refuseBackup(backup, { identity: 'ca-1', settings: settings() })).toEqual(
    fault && expect.stringContaining(fault),
  );
});

test('the faults that format 2 stored as sentences are the same faults today', () => {
  const faults = [
    'node:w-1',
    'etcd:cp-2',
    'dns:',
    'workloadMissing:shop/deployment/till',
    'workloadUnavailable:shop/deployment/till',
  ];
  const sentences = [
    'w-1 is down or not Ready',
    'etcd on cp-2 is down',
    'no CoreDNS pod is available',
    'shop/deployment/till does not exist',
    'shop/deployment/till lacks available pods',
  ];
  expect([storedFaults.parse(sentences), storedFaults.parse(faults)]).toEqual([faults, faults]);
});
