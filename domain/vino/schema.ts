import { AIRSHIP_API_VERSION } from '../ipam/pool.js';
import { namespaced } from '../resource/builtin.js';
import { NOT_YET_OBSERVED, statusFields } from '../resource/status-schema.js';
import type { Resource } from '../resource/status.js';
import { z } from '../resource/zod.js';

// The CRD takes whatever ViNO's took, so that stored objects stay editable. The rules are in validation.ts.
const text = z.string().optional();
const textMap = z.record(z.string(), z.string());
const reference = z.strictObject({ name: text, namespace: text });

export const network = z.strictObject({
  name: text,
  subnet: text.describe('A CIDR. Host bits may be set.'),
  type: text,
  allocationStart: text.describe('Legacy dialect: the first address for VMs.'),
  allocationStop: text.describe('Legacy dialect: the last address for VMs.'),
  instanceSubnet: text.describe('Legacy dialect: what the builder divides among hosts for DHCP.'),
  staticAllocationStart: text.describe('The first address for bridges and VMs.'),
  staticAllocationStop: text.describe('The last address for bridges and VMs.'),
  dhcpAllocationStart: text.describe('The start of the range that is cut into one block per host.'),
  dhcpAllocationStop: text,
  instanceSubnetBitStep: z.int().optional().describe('A DHCP block has 2^step addresses. The default is 4.'),
  dns_servers: z.array(z.string()).optional(),
  routes: z
    .array(z.strictObject({ network: text, netmask: text, gateway: text }))
    .optional()
    .describe("A gateway of $vinobridge stands for the address of each host's bridge."),
  macPrefix: text.describe('The first MAC to give out. The default is 02:00:00:00:00:00.'),
  physicalInterface: text,
  libvirtTemplate: text,
  bridgeName: text,
});

export const networkInterface = z.strictObject({
  name: text,
  type: text,
  network: text,
  mtu: z.int().optional(),
  options: textMap.optional(),
});

const diskDrive = z.strictObject({
  name: text,
  type: text,
  path: text,
  options: z.strictObject({ sizeGb: z.int().optional(), sparse: z.boolean().optional() }).optional(),
});

export const nodeSet = z.strictObject({
  name: text.describe("The VMs' role, by which the builder picks a flavour."),
  count: z.int().optional().describe('The number of VMs on each host.'),
  bmhLabels: textMap.optional(),
  networkInterfaces: z.array(networkInterface).optional(),
  bootInterfaceName: text,
  networkDataTemplate: reference.optional().describe('A Secret with a Go template under the key "template".'),
  rootDeviceName: text.describe('The default is /dev/vda.'),
  enableVNC: z.boolean().optional(),
  libvirtTemplate: reference.optional(),
  diskDrives: z.array(diskDrive).optional(),
});

export const vinoSpec = z.strictObject({
  bmcCredentials: z.strictObject({ username: z.string(), password: z.string() }),
  nodeSelector: z.strictObject({ matchLabels: textMap }).optional().describe('Selects the hosts.'),
  configuration: z.strictObject({ cpuExclude: text }).optional(),
  nodeLabelKeysToCopy: z.array(z.string()).optional().describe("Labels of a host to copy to its VMs' BareMetalHosts."),
  pxeBootImageHost: text,
  pxeBootImageHostPort: z.int().optional(),
  vmBridge: text.describe('Legacy dialect: the interface that the node labeler reads.'),
  daemonSetOptions: z
    .strictObject({
      namespacedName: reference.optional().describe('A ConfigMap with a DaemonSet under the key "template".'),
      libvirtImage: text,
      sushyImage: text,
      vinoBuilderImage: text,
      nodeAnnotatorImage: text,
    })
    .optional(),
  networks: z.array(network).optional(),
  nodes: z.array(nodeSet).optional(),
});

const OBJECT_REFERENCE = ['apiVersion', 'fieldPath', 'kind', 'name', 'namespace', 'resourceVersion', 'uid'];

export const vinoStatus = z
  .object({
    ...statusFields,
    configMapRef: z
      .object(Object.fromEntries(OBJECT_REFERENCE.map((field) => [field, text])))
      .optional()
      .describe('Never set.'),
  })
  .meta(NOT_YET_OBSERVED);

export type VinoSpec = z.output<typeof vinoSpec>;
export type Network = z.output<typeof network>;
export type NodeSet = z.output<typeof nodeSet>;
export type NetworkInterface = z.output<typeof networkInterface>;
export type VinoStatus = z.output<typeof vinoStatus>;
export type Vino = Resource<VinoStatus>;

export const VINOES = namespaced<Vino>(AIRSHIP_API_VERSION, 'Vino', 'vinoes');
