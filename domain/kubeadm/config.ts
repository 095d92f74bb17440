import { stringify } from 'yaml';
import { isPlainMap } from '../resource/json.js';
import { API_PORT, configured, innerEndpoint } from './settings.js';
import { isMaster, type MarkedNode, type StepContext } from './step-context.js';

export const CRI_SOCKET = 'unix:///run/containerd/containerd.sock';

const API_VERSIONS = {
  InitConfiguration: 'kubeadm.k8s.io/v1beta4',
  JoinConfiguration: 'kubeadm.k8s.io/v1beta4',
  ClusterConfiguration: 'kubeadm.k8s.io/v1beta4',
  KubeletConfiguration: 'kubelet.config.k8s.io/v1beta1',
  KubeProxyConfiguration: 'kubeproxy.config.k8s.io/v1alpha1',
};

type Document = Record<string, unknown>;
type Place = Pick<MarkedNode, 'name' | 'roles' | 'marks'>;
type Shape = Pick<StepContext, 'name' | 'settings' | 'server'>;

/** Maps are merged, and lists are joined, so that the user's names and arguments add to ours. */
function merge(ours: unknown, theirs: unknown): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) return [...(ours as unknown[]), ...(theirs as unknown[])];
  if (!isPlainMap(ours) || !isPlainMap(theirs)) return theirs ?? ours;
  const keys = new Set([...Object.keys(ours), ...Object.keys(theirs)]);
  return Object.fromEntries([...keys].map((key) => [key, merge(ours[key], theirs[key])]));
}

function render({ settings }: Shape, documents: Partial<Record<keyof typeof API_VERSIONS, Document>>): string {
  const kinds = Object.keys(documents) as (keyof typeof API_VERSIONS)[];
  return kinds
    .map((kind) => merge({ apiVersion: API_VERSIONS[kind], kind, ...documents[kind] }, settings.config[kind]))
    .map((document) => stringify(document, { version: '1.1', aliasDuplicateObjects: false }))
    .join('---\n');
}

/** Name and address are always given: left to itself, kubeadm takes the host name and the default route's NIC. */
function registration({ name, marks }: Place, ip: string): Document {
  return { name, criSocket: CRI_SOCKET, taints: marks.taints, kubeletExtraArgs: [{ name: 'node-ip', value: ip }] };
}

/** The names that the API server's certificate needs besides kubeadm's own. */
export function extraServerNames({ server, settings }: Shape): string[] {
  const listed = configured(settings.config, 'ClusterConfiguration', 'apiServer', 'certSANs');
  return [server.replace(/:\d+$/, ''), ...(Array.isArray(listed) ? listed.map(String) : [])];
}

export function initConfig(site: Shape, node: Place, ip: string, version = site.settings.version): string {
  const { imageRepository, podSubnet, serviceSubnet } = site.settings;
  return render(site, {
    InitConfiguration: {
      // kubeadm insists on making a token, which nothing uses.
      bootstrapTokens: [{ ttl: '1m' }],
      localAPIEndpoint: { advertiseAddress: ip, bindPort: API_PORT },
      nodeRegistration: registration(node, ip),
    },
    ClusterConfiguration: {
      clusterName: site.name,
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: innerEndpoint(site.settings),
      imageRepository,
      networking: { podSubnet, serviceSubnet },
      apiServer: { certSANs: extraServerNames(site).slice(0, 1) },
    },
    KubeletConfiguration: { cgroupDriver: 'systemd' },
    KubeProxyConfiguration: {},
  });
}

export function joinConfig(site: Shape, node: Place, ip: string, discovery: { file: string; token: string }): string {
  return render(site, {
    JoinConfiguration: {
      discovery: { file: { kubeConfigPath: discovery.file }, tlsBootstrapToken: discovery.token },
      nodeRegistration: registration(node, ip),
      ...(isMaster(node) && { controlPlane: { localAPIEndpoint: { advertiseAddress: ip, bindPort: API_PORT } } }),
    },
  });
}
