import { API_PORT, parseEndpoint } from '../../features/api-endpoint/endpoint.js';
import { allowsCgroupV1, FIRST_MINOR_WITHOUT_CGROUP_V1, lacksEndpoint } from '../../features/kubeadm-config/config.js';
import { settingsOn, type Settings } from '../../features/pools.js';
import { virtualDevice } from '../../features/virtual-ip/keepalived.js';
import { overlap } from '../../network/subnets.js';
import type { HostAddress } from '../../node/context.js';
import { isOlder, minorOf } from '../../node/version.js';
import { configured } from '../../resource/documents.js';
import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import { nodeOptionsOf } from '../config.js';
import { BRIDGE_CONFLIST } from '../network/bridge.js';
import { FLANNEL_CONFLIST, FLANNEL_HEALTH_PORT, FLANNEL_TUNNEL_PORT } from '../network/flannel.js';
import { refusal } from '../spec/refused-edits.js';
import type { Goal } from '../state/goal.js';
import type { HostFacts, NodeRef, Observed, System } from '../state/observed.js';
import { closedByUfw, type Port } from './ufw.js';

const ETCD_PORTS = [2379, 2380];
const KUBELET_PORT = 10250;
const MASTER_PORTS = [...ETCD_PORTS, API_PORT, KUBELET_PORT, 10257, 10259];
const MASTER_CPUS = 2;
const MASTER_MEMORY_MIB = 1700;
const MOST_SKEW_SECONDS = 60;
const FIRST_MINOR_WITHOUT_CONTAINERD_1 = 38;
const POD_DEVICES = ['cni0', 'flannel.1'];

/** Everything that makes any host unfit for what the plan would do to it, in one message. */
export function refuseUnfitHosts(goal: Goal, { hosts }: Observed): Obstacle | undefined {
  const { nodes, settings } = goal;
  const faults: string[] = [];
  const seen = new Map<string, string>();
  for (const node of nodes) {
    const host = hosts.get(node.record);
    if (!host) continue;
    const own = [
      ...faultsOf(node, host, settingsOn(settings, node.name)),
      ...firewallFaults(node, host, goal),
      ...(host.lacks ?? []),
    ];
    for (const mark of [`machine ID ${host.system.machineId}`, `address ${host.ip ?? node.record}`]) {
      const twin = seen.get(mark);
      if (twin) own.push(`has the same ${mark} as ${twin}; each node needs a machine, an ID and an address of its own`);
      else seen.set(mark, node.name);
    }
    faults.push(...own.map((fault) => `${node.name}: ${fault}.`));
  }
  if (faults.length === 0) return undefined;
  return refusal('HostUnfit', `${listSome(faults, 30, '\n')}\nThen run \`metalflow retry\`.`);
}

function* faultsOf(node: NodeRef, host: HostFacts, settings: Settings): Generator<string> {
  const { system, membership } = host;
  const { virtualIP, version } = settings;
  if (membership?.version !== version) yield* versionFaults(system, settings);
  if (virtualIP && host.ip === virtualIP.address) yield `has ${host.ip} as its own address; choose a free virtualIP`;
  if (virtualIP && node.controlPlane && !virtualDevice(system.addresses, virtualIP)) {
    yield virtualIP.interface
      ? `has no interface ${virtualIP.interface} with an address; correct virtualIP.interface`
      : `has no interface in the subnet of the virtualIP ${virtualIP.address}; choose another, or set virtualIP.interface`;
  }
  if (!membership) yield* newHostFaults(node, host, settings);
}

function* newHostFaults(node: NodeRef, host: HostFacts, settings: Settings): Generator<string> {
  const { system } = host;
  const api = lacksEndpoint(settings) && node.controlPlane && parseEndpoint(settings.controlPlaneEndpoint ?? '')?.host;
  if (api && host.ip !== api)
    yield `must have the address ${api}, by which the nodes of this adopted cluster know their master`;
  if (!system.os.some((id) => id === 'debian' || id === 'ubuntu')) {
    yield `runs ${system.os[0] ?? 'an unknown system'}; install Debian or Ubuntu`;
  }
  if (!['x86_64', 'aarch64'].includes(system.architecture))
    yield `is ${system.architecture}; use an amd64 or arm64 host`;
  if (!system.systemd) yield 'was not started by systemd, which the kubelet needs';
  if (!host.ip) yield "has no IPv4 address that is clearly its own; set the node's address to one that it has";
  if (Math.abs(system.clockSkewSeconds) > MOST_SKEW_SECONDS) {
    yield `its clock is ${Math.abs(system.clockSkewSeconds)} s ${system.clockSkewSeconds > 0 ? 'ahead' : 'behind'}, so certificates would not hold; set up NTP`;
  }
  if (node.controlPlane) yield* masterFaults(system, settings);
  // A host that was this cluster's node before has the files of its networks.
  if (!host.claimed) yield* podNetworkFaults(system, settings);
  // On a half-made node the listeners are our own, and go with the reset.
  if (host.holds === 'partial') return;
  const ports = [
    ...(node.controlPlane ? MASTER_PORTS : [KUBELET_PORT]),
    ...(settings.network === 'flannel' ? [FLANNEL_HEALTH_PORT] : []),
  ];
  const busy = ports.filter((port) => system.listeningPorts.includes(port));
  if (busy.length) yield `something listens on port ${busy.join(', ')}; stop it`;
  yield* subnetFaults(system.addresses, settings);
}

function* masterFaults(system: System, settings: Settings): Generator<string> {
  if (system.cpus < MASTER_CPUS && !isIgnored(settings, 'NumCPU')) {
    yield `has ${system.cpus} CPU, and a master needs ${MASTER_CPUS}`;
  }
  if (system.memoryMiB < MASTER_MEMORY_MIB && !isIgnored(settings, 'Mem')) {
    yield `has ${system.memoryMiB} MiB of memory, and a master needs ${MASTER_MEMORY_MIB}`;
  }
  if (system.refusesTunnels) {
    yield 'its sshd forwards no TCP to the API server; set AllowTcpForwarding to yes or local, and check PermitOpen and the options of the key';
  }
}

function* firewallFaults(
  { controlPlane }: NodeRef,
  { system }: HostFacts,
  { nodes, settings }: Goal,
): Generator<string> {
  const tcp = (number: number): Port => ({ number, protocol: 'tcp' });
  const needed: Port[] = controlPlane ? [tcp(API_PORT)] : [];
  if (controlPlane && nodes.filter((node) => node.controlPlane).length > 1) needed.push(...ETCD_PORTS.map(tcp));
  if (nodes.length > 1) needed.push(tcp(KUBELET_PORT));
  if (nodes.length > 1 && settings.network === 'flannel') needed.push({ number: FLANNEL_TUNNEL_PORT, protocol: 'udp' });
  const closed = closedByUfw(system.ufw ?? '', needed).map(({ number, protocol }) => `${number}/${protocol}`);
  if (closed.length) yield `ufw blocks ${closed.join(', ')}; open each, as with \`ufw allow ${closed[0]}\``;
}

function* podNetworkFaults(
  { cniConfigs = [], loopbackResolver, destinations }: System,
  { network, config, serviceSubnet }: Settings,
): Generator<string> {
  // containerd uses the first by name.
  const ours = { flannel: FLANNEL_CONFLIST, bridge: BRIDGE_CONFLIST, none: '' }[network];
  const ahead = cniConfigs.filter((path) => path < ours);
  if (ahead.length)
    yield `has ${listSome(ahead)} of another pod network, which its pods would use in place of ${network}; remove that`;
  // With no route at all, the kernel refuses a packet before kube-proxy's rules see it.
  const leadsToServices = (to: string): boolean => to === 'default' || overlap(to, serviceSubnet);
  if (network === 'flannel' && destinations?.some(leadsToServices) === false) {
    yield `has no default route, so Flannel could not reach the API's Service; add one, or a route to ${serviceSubnet} on any interface`;
  }
  if (loopbackResolver && configured(config, 'KubeletConfiguration', 'resolvConf') === undefined) {
    yield `${loopbackResolver} names a server on loopback, which CoreDNS would take for itself and loop; name the real servers there, or in a file that you give as KubeletConfiguration.resolvConf`;
  }
}

function* subnetFaults(addresses: HostAddress[], { podSubnet, serviceSubnet }: Settings): Generator<string> {
  const subnets = { 'spec.PodSubnet': podSubnet, 'spec.kubeadm.serviceSubnet': serviceSubnet };
  for (const { device, address, prefix } of addresses.filter((item) => !POD_DEVICES.includes(item.device))) {
    for (const [field, subnet] of Object.entries(subnets)) {
      if (overlap(`${address}/${prefix}`, subnet))
        yield `${address}/${prefix} on ${device} overlaps ${subnet}; change ${field}`;
    }
  }
}

function* versionFaults({ cgroupVersion, containerd }: System, settings: Settings): Generator<string> {
  const { version } = settings;
  if (cgroupVersion === 1 && minorOf(version) >= FIRST_MINOR_WITHOUT_CGROUP_V1 && !allowsCgroupV1(settings)) {
    yield `uses cgroup v1, which Kubernetes ${version} refuses; boot it with systemd.unified_cgroup_hierarchy=1`;
  }
  const fault = containerd && containerdFault(settings.containerd?.version ?? containerd, version);
  if (fault) yield fault;
}

export function containerdFault(containerd: string, version: string): string | undefined {
  const least = minorOf(version) >= FIRST_MINOR_WITHOUT_CONTAINERD_1 ? '2.0.0' : '1.6.0';
  if (!isOlder(containerd, least)) return undefined;
  return `has containerd ${containerd}, and Kubernetes ${version} needs ${least} or later; set spec.kubeadm.containerd.version`;
}

function isIgnored(settings: Settings, check: string): boolean {
  return nodeOptionsOf(settings, true).ignoredChecks.some((name) =>
    ['all', check.toLowerCase()].includes(name.toLowerCase()),
  );
}
