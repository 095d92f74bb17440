import type { Allocator } from '../ipam/allocator.js';
import type { Range } from '../ipam/pool.js';
import { netmaskOf } from '../ipam/spans.js';
import { parseIp } from '../network/address.js';
import type { KubeObject } from '../resource/object.js';
import { waiting } from '../resource/problem.js';
import { vmsOn, type Vm } from './addresses.js';
import { BRIDGE_KEY } from './names.js';
import type { Network, NetworkInterface } from './schema.js';
import type { ValidVino } from './validation.js';

const BRIDGE_GATEWAY = '$vinobridge';

export interface HostNetwork extends Network {
  bridgeIP?: string;
  bridgeMAC?: string;
  range?: Range;
}

/** A VM as the builder and the templates see it. */
export interface Domain {
  name: string;
  role?: string;
  bootMACAddress?: string;
  enableVNC?: boolean;
  vncPassword?: string;
  interfaces?: (NetworkInterface & { ipAddress: string; macAddress: string; netMask?: string })[];
}

export interface PlannedVm extends Vm {
  domain: Domain;
}

export interface HostPlan {
  networks: HostNetwork[];
  vms: PlannedVm[];
  /** A route needs the address of a bridge that the labeler has not reported yet. */
  awaitsBridge: boolean;
}

/** What one host is to run, from addresses that have been allocated. */
export function planHost(vino: ValidVino, node: KubeObject, allocator: Allocator): HostPlan {
  const host = node.metadata.name;
  const reported = reportedBridge(node);
  const networks = vino.networks.map(({ network, ipam }): HostNetwork => {
    if (vino.dialect === 'legacy') {
      const { instanceSubnetBitStep, bridgeName, ...legacy } = network;
      return withGateway(legacy, reported);
    }
    const { instanceSubnet, ...current } = network;
    const { ip, mac } = allocated(allocator.findAddress(ipam, host), host);
    const { start, stop } = ipam.dhcp ? allocated(allocator.findBlock(ipam, host), host) : { start: '', stop: '' };
    return { ...withGateway(current, ip), bridgeIP: ip, bridgeMAC: mac, range: { start, stop } };
  });
  const usesBridge = vino.networks.some(({ network }) =>
    network.routes?.some(({ gateway }) => gateway === BRIDGE_GATEWAY),
  );
  return {
    networks,
    vms: vmsOn(vino, host).map((vm) => ({ ...vm, domain: domainOf(vino, vm, allocator) })),
    awaitsBridge: vino.dialect === 'legacy' && usesBridge && reported === undefined,
  };
}

export function reportedBridge({ metadata }: KubeObject): string | undefined {
  return [metadata.labels?.[BRIDGE_KEY], metadata.annotations?.[BRIDGE_KEY]].find((text) => text && parseIp(text));
}

function withGateway(network: Network, bridge: string | undefined): Network {
  const routes = network.routes?.map((route) =>
    route.gateway === BRIDGE_GATEWAY ? { ...route, gateway: bridge } : route,
  );
  return { ...network, routes };
}

function domainOf(
  { dialect, spec }: ValidVino,
  { name, nodeSet, interfaces: wanted }: Vm,
  allocator: Allocator,
): Domain {
  const interfaces = wanted.map(({ settings, ipam, key }) => {
    const { ip, mac } = allocated(allocator.findAddress(ipam, key), key);
    return {
      ...settings,
      ipAddress: ip,
      macAddress: mac,
      ...(dialect === 'current' && { netMask: netmaskOf(ipam.subnetSpan) }),
    };
  });
  // Whoever can read a Node can read its annotation, so the password goes there only where the builder needs it.
  const usesVnc = dialect === 'current' && nodeSet.enableVNC === true;
  return {
    name,
    role: nodeSet.name,
    bootMACAddress: interfaces.find((item) => item.name === nodeSet.bootInterfaceName)?.macAddress,
    ...(usesVnc && { enableVNC: true, vncPassword: spec.bmcCredentials.password }),
    ...(interfaces.length > 0 && { interfaces }),
  };
}

function allocated<T>(entry: T | undefined, key: string): T {
  if (entry === undefined) throw waiting('Progressing', `No IPPool has an entry for ${key} yet.`);
  return entry;
}
