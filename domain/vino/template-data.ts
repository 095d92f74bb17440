import { loadData, type StructType, type Value } from '../template/index.js';
import type { Domain, HostNetwork } from './host-plan.js';
import type { NodeSet } from './schema.js';
import type { Dialect } from './validation.js';

type Fields = StructType['fields'];

const struct = (name: string, fields: Fields): StructType => ({ name: `v1.${name}`, fields });

const REFERENCE = struct('NamespacedName', [
  ['Name', 'name'],
  ['Namespace', 'namespace'],
]);

const INTERFACE = struct('NetworkInterface', [
  ['Name', 'name'],
  ['Type', 'type'],
  ['NetworkName', 'network'],
  ['MTU', 'mtu', 'int'],
  ['Options', 'options', 'string map'],
]);

const DISK_OPTIONS = struct('DiskOptions', [
  ['SizeGB', 'sizeGb', 'int'],
  ['Sparse', 'sparse', 'bool'],
]);

const DISK = struct('DiskDrivesTemplate', [
  ['Name', 'name'],
  ['Type', 'type'],
  ['Path', 'path'],
  ['Options', 'options', { pointerTo: DISK_OPTIONS }],
]);

const ROUTE = struct('VMRoutes', [
  ['Network', 'network'],
  ['Netmask', 'netmask'],
  ['Gateway', 'gateway'],
]);

const NETWORK_TAIL: Fields = [
  ['DNSServers', 'dns_servers', { listOf: 'string' }],
  ['Routes', 'routes', { listOf: ROUTE }],
  ['MACPrefix', 'macPrefix'],
  ['PhysicalInterface', 'physicalInterface'],
  ['LibvirtTemplate', 'libvirtTemplate'],
];

const LEGACY_NETWORK = struct('Network', [
  ['Name', 'name'],
  ['SubNet', 'subnet'],
  ['InstanceSubnet', 'instanceSubnet'],
  ['Type', 'type'],
  ['AllocationStart', 'allocationStart'],
  ['AllocationStop', 'allocationStop'],
  ...NETWORK_TAIL,
]);

const RANGE = struct('Range', [
  ['Start', 'start'],
  ['Stop', 'stop'],
]);

const CURRENT_NETWORK = struct('BuilderNetwork', [
  ['BridgeIP', 'bridgeIP'],
  ['BridgeMAC', 'bridgeMAC'],
  ['Range', 'range', RANGE],
  struct('Network', [
    ['Name', 'name'],
    ['SubNet', 'subnet'],
    ['DHCPAllocationStart', 'dhcpAllocationStart'],
    ['DHCPAllocationStop', 'dhcpAllocationStop'],
    ['InstanceSubnetBitStep', 'instanceSubnetBitStep', 'int'],
    ['Type', 'type'],
    ['StaticAllocationStart', 'staticAllocationStart'],
    ['StaticAllocationStop', 'staticAllocationStop'],
    ...NETWORK_TAIL,
    ['BridgeName', 'bridgeName'],
  ]),
]);

/** ViNO's Go structs. The order of fields shows when a template prints one. */
function rootType(dialect: Dialect): StructType {
  const ifCurrent = (...fields: Fields): Fields => (dialect === 'current' ? fields : []);
  const nodeSet = struct('NodeSet', [
    ['Name', 'name'],
    ['Count', 'count', 'int'],
    ['BMHLabels', 'bmhLabels', 'string map'],
    ['LibvirtTemplateDefinition', 'libvirtTemplate', REFERENCE],
    ['NetworkInterfaces', 'networkInterfaces', { listOf: INTERFACE }],
    ['DiskDrives', 'diskDrives', { listOf: DISK }],
    ['NetworkDataTemplate', 'networkDataTemplate', REFERENCE],
    ['RootDeviceName', 'rootDeviceName'],
    ['BootInterfaceName', 'bootInterfaceName'],
    ...ifCurrent(['EnableVNC', 'enableVNC', 'bool']),
  ]);
  const addressedInterface = struct('BuilderNetworkInterface', [
    ['IPAddress', 'ipAddress'],
    ...ifCurrent(['NetMask', 'netMask']),
    ['MACAddress', 'macAddress'],
    INTERFACE,
  ]);
  const domain = struct('BuilderDomain', [
    ['Name', 'name'],
    ['Role', 'role'],
    ['BootMACAddress', 'bootMACAddress'],
    ...ifCurrent(['EnableVNC', 'enableVNC', 'bool'], ['VNCPassword', 'vncPassword']),
    ['Interfaces', 'interfaces', { listOf: addressedInterface }],
  ]);
  return struct('NetworkTemplateValues', [
    ['BMHName', 'BMHName'],
    ['Node', 'Node', nodeSet],
    ['Networks', 'Networks', { listOf: dialect === 'current' ? CURRENT_NETWORK : LEGACY_NETWORK }],
    domain,
  ]);
}

const ROOT_TYPES = { legacy: rootType('legacy'), current: rootType('current') };

export interface TemplateInput {
  bmhName: string;
  node: NodeSet;
  networks: HostNetwork[];
  domain: Domain;
}

export function templateData(dialect: Dialect, { bmhName, node, networks, domain }: TemplateInput): Value {
  return loadData(ROOT_TYPES[dialect], { ...domain, BMHName: bmhName, Node: node, Networks: networks });
}
