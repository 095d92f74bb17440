// The specs that golden values are recorded for. Add cases freely, but edit none: its values come from a release.
import { createPrivateKey } from 'node:crypto';

const CERTIFICATE = `-----BEGIN CERTIFICATE-----
MIIBODCB66ADAgECAhR68QzehhJy1MVzkrat3s9fTEwKpjAFBgMrZXAwEjEQMA4G
A1UEAwwHZXhhbXBsZTAeFw0yNzAxMDIxMTUxMDZaFw0yNzAxMDMxMTUxMDZaMBIx
EDAOBgNVBAMMB2V4YW1wbGUwKjAFBgMrZXADIQAfoVTLXrZt8swtQpR94qzguOOe
uFI1rfwaFOt7v0JRbqNTMFEwHQYDVR0OBBYEFG9Jwt1hwYZ6wTZiO7HGL8/3+kYJ
MB8GA1UdIwQYMBaAFG9Jwt1hwYZ6wTZiO7HGL8/3+kYJMA8GA1UdEwEB/wQFMAMB
Af8wBQYDK2VwA0EA2eo4SWVMD4Vsrhn4aAfpFcpxirlhvSSiBO2boV0XPP4qzpBo
876uEK5d6kK/5q8WiWeV4QvMmrg8l7+HIGhFBA==
-----END CERTIFICATE-----`;
// The Ed25519 key of all zeros.
const KEY = createPrivateKey({
  key: Buffer.from('302e020100300506032b657004220420'.padEnd(96, '0'), 'hex'),
  format: 'der',
  type: 'pkcs8',
}).export({ format: 'pem', type: 'pkcs8' });

const login = { username: 'example', password: 'example-password' };
const manifest = (name) => `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${name}\n`;

const CONFIG_MAPS = {
  audit: { 'policy.yaml': 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n  - level: Metadata\n' },
  patches: { 'kubeletconfiguration.yaml': 'maxPods: 90\n', 'etcd+merge.yaml': 'metadata: {labels: {a: b}}\n' },
  notes: { 'motd.txt': 'Nothing reads this.\n' },
  shop: { 'b.yaml': manifest('till'), 'a.yaml': `${manifest('shop')}---\n${manifest('stock')}` },
  office: { 'all.yaml': manifest('office') },
};
const SECRETS = {
  webhook: { kubeconfig: 'certificate-authority: ca.txt\n', 'ca.txt': 'example\n' },
  login,
  'docker-login': { '.dockerconfigjson': JSON.stringify({ auths: { 'https://index.docker.io/v1/': login } }) },
  ca: { 'ca.crt': CERTIFICATE },
  client: { 'ca.crt': CERTIFICATE, 'tls.crt': CERTIFICATE, 'tls.key': KEY },
  proxy: { HTTPS_PROXY: 'http://example:example-password@proxy.example:3128', no_proxy: 'a.example, b.example' },
  values: { 'values.yaml': 'token: example-token\n' },
};

const base64 = (text) => Buffer.from(text).toString('base64');
const objectsOf = (kind, byName, encode, firstVersion) =>
  Object.entries(byName).map(([name, data], index) => ({
    kind,
    metadata: { namespace: 'sites', name, resourceVersion: String(firstVersion + index) },
    data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, encode(text)])),
  }));

/** What the specs refer to. Each has its `resourceVersion` from its place, so add new ones last. */
export const OBJECTS = [
  ...objectsOf('ConfigMap', CONFIG_MAPS, String, 100),
  ...objectsOf('Secret', SECRETS, base64, 200),
];

const flag = (name, value) => ({ extraArgs: [{ name, value }] });
const config = (documents, others = {}) => ({ kubeadm: { config: documents, ...others } });
const patches = (directory) => ({
  InitConfiguration: { patches: { directory } },
  JoinConfiguration: { patches: { directory } },
});
const encrypted = (encryption) => ({ kubeadm: { encryptSecrets: true }, encryption });
const MIRRORED = { 'docker.io': { mirrors: ['https://mirror.example', 'http://cache.example:5000/hub/'] } };

/**
 * Parts of a spec, beside these keys:
 * - `encryption` is the stage that `encryptSecrets` has reached.
 * - `annotations` are the Provisioning's.
 * - `containerdConfig` is what the host had before.
 */
const COMBINABLE = {
  bridge: { kubeadm: { network: 'bridge' } },
  subnets: { PodSubnet: '172.20.0.0/16', kubeadm: { serviceSubnet: '172.21.0.0/20' } },
  initConfiguration: config({
    InitConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: 'v', value: '2' }] } },
  }),
  joinConfiguration: config({ JoinConfiguration: { nodeRegistration: { ignorePreflightErrors: ['NumCPU'] } } }),
  clusterConfiguration: config({
    ClusterConfiguration: {
      apiServer: { certSANs: ['api.example'], ...flag('event-ttl', '2h') },
      etcd: { local: flag('quota-backend-bytes', '4294967296') },
      networking: { dnsDomain: 'shop.local' },
    },
  }),
  kubeletConfiguration: config({ KubeletConfiguration: { maxPods: 50, evictionHard: { 'memory.available': '5%' } } }),
  kubeProxyConfiguration: config({ KubeProxyConfiguration: { mode: 'nftables', conntrack: { maxPerCore: 0 } } }),
  failSwapOn: config({ KubeletConfiguration: { failSwapOn: false } }),
  patchesFromFiles: config(patches('{files}/patches'), { files: { patches: { configMap: 'patches' } } }),
  imageRepository: { kubeadm: { imageRepository: 'registry.example/k8s' } },
  virtualIP: { kubeadm: { virtualIP: { address: '192.0.2.10' } } },
  registryMirrors: { kubeadm: { registries: MIRRORED } },
  registryLogins: {
    kubeadm: {
      registries: { 'docker.io': { secretName: 'docker-login' }, 'registry.example': { secretName: 'login' } },
    },
  },
  registryCertificates: {
    kubeadm: {
      registries: {
        'quay.example': { mirrors: ['https://mirror.example'], secretName: 'ca' },
        'mirror.example': { secretName: 'client' },
      },
    },
  },
  proxy: { kubeadm: { proxy: { secretName: 'proxy' } } },
  unusedFile: { kubeadm: { files: { notes: { configMap: 'notes' } } } },
  fileFromConfigMap: config(
    {
      ClusterConfiguration: {
        apiServer: {
          extraArgs: [
            { name: 'audit-policy-file', value: '{files}/audit/policy.yaml' },
            { name: 'audit-log-path', value: '/var/log/audit/kube.log' },
          ],
        },
      },
    },
    { files: { audit: { configMap: 'audit' } } },
  ),
  fileFromSecret: config(
    { ClusterConfiguration: { scheduler: flag('authentication-kubeconfig', '{files}/webhook/kubeconfig') } },
    { files: { webhook: { secretName: 'webhook' } } },
  ),
  encryptionRotated: encrypted({ keys: ['key-1', 'key-2'], writes: 'key-2', request: 'again' }),
  containerdPin: { kubeadm: { containerd: { version: '1.7.24', package: 'containerd.io' } } },
  patchLevel: { os: { patchLevel: '2026-12-15', reboot: 'Never' } },
  manifests: { kubeadm: { manifests: ['shop', 'office'] } },
  charts: {
    kubeadm: {
      charts: {
        till: {
          chart: 'oci://registry.example/charts/till',
          version: '1.2.3',
          namespace: 'shop',
          values: { api: '{apiHost}:{apiPort}', replicas: 2 },
          valuesSecretName: 'values',
          secretName: 'login',
        },
        stock: { chart: 'stock', repository: 'https://charts.example', version: '2.0.0', after: ['till'], once: true },
        gone: { chart: 'https://charts.example/gone-1.0.0.tgz', uninstall: true },
      },
    },
  },
  packageRepository: { kubeadm: { packageRepository: { url: 'https://apt.example/v{minor}/' } } },
  timeouts: { kubeadm: { maxUnavailable: '50%', drainTimeout: '1m', nodeTimeout: '1m', skipPodTrafficCheck: true } },
  backup: { kubeadm: { backup: { schedule: '0 3 * * *', keep: 3 } } },
  fleet: {
    rollout: 'stores',
    maintenance: { timeZone: 'Europe/Paris', windows: [{ days: ['Sun'], start: '01:00', duration: '4h' }] },
    health: { interval: '5m', workloads: ['shop/deployment/till'] },
  },
  requests: {
    annotations: Object.fromEntries(
      ['retry', 'reprovision', 'reboot', 'rotate-key', 'expedite'].map((name) => [`bpa.akraino.org/${name}`, 'again']),
    ),
  },
  labelsAndTaints: {
    workers: [
      { 'w-1': { address: '192.0.2.31', labels: { role: 'video' }, taints: [{ key: 'video', effect: 'NoSchedule' }] } },
    ],
  },
};

/** Maps are merged, and any other value is replaced. Lists of arguments are joined. */
function merge(base, over, key = '') {
  if (key === 'extraArgs' && base && over) return [...base, ...over];
  if (base?.constructor !== Object || over?.constructor !== Object) return over ?? base;
  return Object.fromEntries(Object.keys({ ...base, ...over }).map((key) => [key, merge(base[key], over[key], key)]));
}

const PARTS = {
  bare: {},
  ...COMBINABLE,
  noNetwork: { kubeadm: { network: 'none' } },
  noKubeProxy: { kubeadm: { network: 'none', kubeProxy: false } },
  defaultsSpeltOut: config(
    { KubeletConfiguration: {} },
    { kubeProxy: true, encryptSecrets: false, registries: {}, files: {} },
  ),
  controlPlaneEndpoint: { kubeadm: { controlPlaneEndpoint: 'api.example:8443' } },
  virtualIPInFull: { kubeadm: { virtualIP: { address: '192.0.2.10', interface: 'eth0', routerId: 7 } } },
  patchesOnHost: config(patches('/etc/kubernetes/patches')),
  cgroupV1: config({ KubeletConfiguration: { failCgroupV1: false } }, { version: '1.35.0' }),
  adopted: config(
    { KubeletConfiguration: { cgroupDriver: 'cgroupfs' } },
    { adopt: { identity: `sha256:${'0'.repeat(64)}` }, controlPlaneEndpoint: '192.0.2.11', network: 'none' },
  ),
  encryptionReading: encrypted({ keys: ['key-1'] }),
  encryptionWriting: encrypted({ keys: ['key-1'], writes: 'key-1' }),
  encryptionRotating: encrypted({ keys: ['key-1', 'key-2'], writes: 'key-1', request: 'again' }),
  masterThatWorks: { workers: [{ 'cp-1': { address: '192.0.2.11' } }, { 'w-1': { address: '192.0.2.31' } }] },
  containerdFromDocker: { containerdConfig: '# Docker\ndisabled_plugins = ["cri"]\n' },
  containerdVersion3: {
    ...COMBINABLE.registryLogins,
    containerdConfig: 'version = 3\n[plugins."io.containerd.cri.v1.runtime".cni]\nbin_dirs = ["/usr/lib/cni"]\n',
  },
  everything: Object.values(COMBINABLE).reduce((all, part) => merge(all, part)),
};

const BARE = {
  masters: [{ 'cp-1': { address: '192.0.2.11' } }],
  workers: [{ 'w-1': { address: '192.0.2.31' } }],
  ssh: { secretName: 'ssh' },
  kubeadm: { version: '1.34.3' },
};

export const CASES = Object.fromEntries(
  Object.entries(PARTS).map(([name, { encryption, annotations, containerdConfig, ...spec }]) => {
    const metadata = { namespace: 'sites', name: 'store-17', uid: 'uid-17', generation: 1, annotations };
    return [name, { provisioning: { metadata, spec: merge(BARE, spec) }, encryption, containerdConfig }];
  }),
);
