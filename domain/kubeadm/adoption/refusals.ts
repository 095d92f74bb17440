import { STABLE_NAME } from '../../features/api-endpoint/endpoint.js';
import { OLDEST_MINOR } from '../../features/kubernetes/index.js';
import { PKI } from '../../node/paths.js';
import { minorOf, newest, versionIn } from '../../node/version.js';
import type { KubeNode } from '../../resource/builtin.js';
import { configured } from '../../resource/documents.js';
import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import { refusal } from '../spec/refused-edits.js';
import { addressOf, hasAddress, isControlPlane, type FoundCluster, type FoundHost } from './found.js';

export function adoptionRefused(faults: string[]): Obstacle {
  return refusal('AdoptionRefused', listSome(faults, 20, '\n'));
}

export function versionOf({ config }: FoundCluster): string {
  return versionIn(String(config.kubernetesVersion)) ?? '0.0.0';
}

/** What can be told without the other hosts. Each sentence has its way out. */
export function* clusterFaults(found: FoundCluster): Generator<string> {
  const { config, nodes, missingKeys, server } = found;
  const version = versionOf(found);
  if (minorOf(version) < OLDEST_MINOR)
    yield `It runs Kubernetes ${version}. Upgrade it to 1.${OLDEST_MINOR} or later with kubeadm first.`;
  if (configured(config, 'etcd', 'external'))
    yield 'Its etcd is external, and Metalflow runs etcd on the masters. Build a new cluster, and move the workloads.';
  const isIPv6 = JSON.stringify(Object.values(config.networking ?? {})).includes(':') || server.startsWith('[');
  if (isIPv6 || !nodes.every(addressOf))
    yield 'It uses IPv6, and Metalflow runs only IPv4 clusters. Leave it with its present tools, or build a new cluster.';
  const [certificates = PKI, data = '/var/lib/etcd'] = [
    config.certificatesDir,
    configured(config, 'etcd', 'local', 'dataDir'),
  ];
  if (certificates !== PKI || data !== '/var/lib/etcd')
    yield `It keeps its certificates or etcd's data in a folder of its own. Move them to ${PKI} and /var/lib/etcd, also in kubeadm-config.`;
  if (missingKeys.length && !configured(config, 'etcd', 'external'))
    yield `Its master lacks ${listSome(missingKeys)}, which renewals and new masters need. Put them there.`;
  if (server.startsWith(`${STABLE_NAME}:`))
    yield 'Metalflow has built it. Apply its own manifest, with its kubeconfig Secret.';
  for (const { metadata, status } of nodes) {
    const runtime = status?.nodeInfo?.containerRuntimeVersion ?? 'an unknown runtime';
    if (!runtime.startsWith('containerd:'))
      yield `${metadata.name} runs ${runtime}. Move it to containerd, or remove it from the cluster.`;
  }
}

/** Every Node needs its own host among `hosts`, or a later plan would take it for lost and delete it. */
export function* hostFaults(found: FoundCluster, hosts: FoundHost[]): Generator<string> {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  for (const node of found.nodes) {
    const { name } = node.metadata;
    const host = byName.get(name);
    const fault = host
      ? faultOf(found, node, host)
      : 'is a node of the cluster, and the spec leaves it out. Add it under that name, or delete its Node.';
    if (fault) yield `${name} ${fault}`;
  }
  const names = new Set(found.nodes.map(({ metadata }) => metadata.name));
  for (const { name, report } of hosts) {
    if (!names.has(name) && report.hasKubernetes && !report.member && !report.begun)
      yield `${name} holds Kubernetes, but the cluster has no Node of that name. Correct its name or address, or run \`kubeadm reset\` on it.`;
  }
}

function faultOf(found: FoundCluster, node: KubeNode, { controlPlane, report }: FoundHost): string | undefined {
  const ip = addressOf(node);
  if (report.identity !== found.identity) {
    const holding = report.identity ? 'belongs to another CA' : 'holds no Kubernetes';
    return `has a host that ${holding}. Give it the address of the right host, which has ${ip}.`;
  }
  if (!hasAddress(report, ip))
    return `has a host that lacks its address ${ip}, and so is another node. Correct the address.`;
  if (controlPlane !== isControlPlane(node))
    return `is a ${controlPlane ? 'worker' : 'master'} in the cluster. List it as one.`;
  if (report.member) return undefined;
  const { kubeadm, kubelet, apiserver } = report.versions;
  if (!kubeadm || !kubelet)
    return "has kubeadm or the kubelet from no package, as Kubespray installs them. Install the same version's packages with apt, and have the kubelet's service use them.";
  const versions = [
    versionOf(found),
    kubeadm,
    kubelet,
    versionIn(node.status?.nodeInfo?.kubeletVersion),
    apiserver,
  ].filter((each) => each !== undefined);
  if (new Set(versions).size === 1) return undefined;
  return `is half-way through an upgrade, with ${[...new Set(versions)].join(' and ')}. Bring kubeadm, the control plane and every kubelet to ${newest(versions)}.`;
}
