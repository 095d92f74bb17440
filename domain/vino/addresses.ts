import type { Entry } from '../ipam/holders.js';
import type { Allocator } from '../ipam/allocator.js';
import type { IpamNetwork } from '../ipam/network.js';
import { keyOf } from '../resource/object.js';
import type { Problem } from '../resource/problem.js';
import { bmhName } from './names.js';
import type { NetworkInterface, NodeSet } from './schema.js';
import type { ValidVino } from './validation.js';

export interface Vm {
  name: string;
  bmh: string;
  nodeSet: NodeSet;
  interfaces: { settings: NetworkInterface; ipam: IpamNetwork; key: string }[];
}

/** The VMs of one host, in the order in which they take addresses. */
export function vmsOn(vino: ValidVino, host: string): Vm[] {
  return (vino.spec.nodes ?? []).flatMap((nodeSet) =>
    Array.from({ length: nodeSet.count ?? 0 }, (_, index) => {
      const name = `${nodeSet.name}-${index}`;
      const bmh = bmhName(vino, host, name);
      const interfaces = (nodeSet.networkInterfaces ?? []).flatMap((settings, position, all) => {
        const ipam = vino.networks.find(({ network }) => network.name === settings.network)?.ipam;
        const isFirstOnNetwork = all.findIndex(({ network }) => network === settings.network) === position;
        const key = `${bmh}/${settings.network}${isFirstOnNetwork ? '' : `/${settings.name}`}`;
        return ipam ? [{ settings, ipam, key }] : [];
      });
      return { name, bmh, nodeSet, interfaces };
    }),
  );
}

/** The BareMetalHost that an owner key is for. A host's own key, for its bridge or block, has none. */
export function bmhOfKey(key: string): string | undefined {
  return key.includes('/') ? key.slice(0, key.indexOf('/')) : undefined;
}

/** Gives each host what it lacks, in order of name. Returns the hosts that had to go without. */
export function allocateHosts(allocator: Allocator, vino: ValidVino, hosts: readonly string[]): Map<string, Problem> {
  for (const { ipam } of vino.networks) allocator.register(ipam);
  const failures = new Map<string, Problem>();
  for (const host of hosts.toSorted()) {
    const holder = { vino: keyOf(vino), host };
    const failure = allocator.allOrNothing(() => {
      for (const { ipam } of bridgedNetworks(vino)) {
        allocator.allocateAddress(ipam, host, holder);
        allocator.allocateBlock(ipam, holder);
      }
      for (const { ipam, key } of interfacesOn(vino, host)) allocator.allocateAddress(ipam, key, holder);
    });
    if (failure) failures.set(host, failure);
  }
  return failures;
}

/** The entries that the present spec has a use for on this host. */
export function entriesInUse(allocator: Allocator, vino: ValidVino, host: string): Entry[] {
  const forHost = bridgedNetworks(vino).flatMap(({ ipam }) => [
    allocator.findAddress(ipam, host),
    ipam.dhcp && allocator.findBlock(ipam, host),
  ]);
  const forVms = interfacesOn(vino, host).map(({ ipam, key }) => allocator.findAddress(ipam, key));
  return [...forHost, ...forVms].filter((entry) => entry !== undefined);
}

function bridgedNetworks(vino: ValidVino): ValidVino['networks'] {
  return vino.dialect === 'current' ? vino.networks : [];
}

function interfacesOn(vino: ValidVino, host: string): Vm['interfaces'] {
  return vmsOn(vino, host).flatMap((vm) => vm.interfaces);
}
