import ipaddr from 'ipaddr.js';
import type { Instance } from './instance.js';

export interface MachineAddress {
  type: string;
  address: string;
}

/** Dotted decimal or RFC 5952. Undefined for anything that two programs could read differently. */
export function canonicalAddress(text: string): string | undefined {
  if (ipaddr.IPv4.isValidFourPartDecimal(text)) return text;
  const [, head, dotted] = /^(.*:)([^:]*\.[^:]*)$/.exec(text) ?? [];
  if (head && dotted) {
    // ipaddr.js accepts octal in the dotted tail, and reads ::1.2.3.4 as a mapped address.
    if (!ipaddr.IPv4.isValidFourPartDecimal(dotted)) return undefined;
    const groups = ipaddr.IPv4.parse(dotted).toIPv4MappedAddress().parts.slice(6);
    return canonicalAddress(head + groups.map((group) => group.toString(16)).join(':'));
  }
  if (!/^[0-9a-f:]+$/i.test(text) || /[^:]{5}/.test(text) || !ipaddr.IPv6.isValid(text)) return undefined;
  const address = ipaddr.IPv6.parse(text);
  return address.isIPv4MappedAddress() ? address.toIPv4Address().toString() : address.toRFC5952String();
}

/** The Machine's `status.addresses`, and whatever ECS gave as an address that is none. */
export function machineAddresses(
  instance: Instance,
  machineName: string,
): { addresses: MachineAddress[]; unreadable: string[] } {
  const addresses: MachineAddress[] = [];
  const unreadable = new Set<string>();
  const add = (type: string, texts: string[]): void => {
    for (const text of texts.filter(Boolean)) {
      const address = canonicalAddress(text);
      if (address === undefined) unreadable.add(text);
      else if (!addresses.some((known) => known.type === type && known.address === address))
        addresses.push({ type, address });
    }
  };

  const interfaces = instance.interfaces.toSorted((a, b) => Number(b.primary) - Number(a.primary));
  for (const [index, { ipv6, ipv4 }] of interfaces.entries()) {
    add('InternalIP', [...ipv6, ...(index === 0 && ipv4.length === 0 ? instance.vpcAddresses : ipv4)]);
  }
  if (interfaces.length === 0) add('InternalIP', instance.vpcAddresses);
  add('ExternalIP', instance.publicAddresses);
  addresses.push({ type: 'InternalDNS', address: machineName });
  return { addresses, unreadable: [...unreadable] };
}
