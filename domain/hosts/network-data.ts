import { parseYaml } from '../manifests/yaml.js';
import { parseIp } from '../network/address.js';
import { parseHostMac, parseMac, type Mac } from '../network/mac.js';
import { messageOf } from '../resource/problem.js';
import { formatPath, type FieldPath } from '../resource/validation.js';
import { z } from '../resource/zod.js';

const MAX_ENTRIES = 4096;

const id = z.union([z.string(), z.number()]).transform(String);
const link = z.object({
  id: id.nullish(),
  ethernet_mac_address: z.unknown().optional(),
  vlan_mac_address: z.unknown().optional(),
  vlan_link: id.nullish(),
  bond_links: z.array(id).max(64).nullish(),
});
const network = z.object({ type: z.string().nullish(), link: id.nullish(), ip_address: z.unknown().optional() });
const networkData = z.looseObject({
  links: z.array(link).max(MAX_ENTRIES).nullish(),
  networks: z.array(network).max(MAX_ENTRIES).nullish(),
  services: z.unknown().optional(),
});

type Link = z.output<typeof link> & { index: number };

/**
 * The static addresses in OpenStack network data, by MAC. An address on a bond or VLAN counts for each NIC below it,
 * and those on a VLAN come last. The text is a Secret's, so no error quotes it.
 */
export function staticAddresses(text: string): Map<Mac, string[]> {
  const data = parse(text);
  const links = new Map(data.links?.map((entry, index) => [entry.id ?? '', { ...entry, index }]));
  const assigned = (data.networks ?? []).flatMap(({ type, link: name, ip_address: address }, index) => {
    const top = name ? links.get(name) : undefined;
    if (!top || /dhcp|slaac/i.test(type ?? '') || isBlank(address)) return [];
    const stack = linksUnder(top, links);
    return { address: addressAt(address, index), macs: stack.flatMap(macsOf), tagged: stack.some((l) => l.vlan_link) };
  });

  const addresses = new Map<Mac, Set<string>>();
  for (const { address, macs } of assigned.sort((a, b) => Number(a.tagged) - Number(b.tagged))) {
    for (const mac of macs) addresses.set(mac, (addresses.get(mac) ?? new Set<string>()).add(address));
  }
  return new Map([...addresses].map(([mac, set]) => [mac, [...set]]));
}

function parse(text: string): z.output<typeof networkData> {
  let document: unknown;
  try {
    document = parseYaml(text) ?? {};
  } catch (error) {
    throw new Error(`The network data is not valid JSON or YAML: ${messageOf(error)}.`);
  }
  const { data, error } = networkData.safeParse(document);
  const [issue] = error?.issues ?? [];
  if (issue?.path.length) {
    throw invalid(
      issue.path as FieldPath,
      issue.code === 'too_big' ? `has over ${issue.maximum} entries` : 'has the wrong type',
    );
  }
  if (!data || (Object.keys(data).length > 0 && !['links', 'networks', 'services'].some((key) => key in data))) {
    throw new Error('The network data is not in the OpenStack format, which is a map with "links" and "networks".');
  }
  return data;
}

function invalid(path: FieldPath, fault: string): Error {
  return new Error(`In the network data, ${formatPath(path)} ${fault}.`);
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || value === '';
}

/** The link and all that it rests on. A set visits what is added while it is read, and each link once. */
function linksUnder(top: Link, links: Map<string, Link>): Link[] {
  const found = new Set([top]);
  for (const { vlan_link: parent, bond_links: members } of found) {
    for (const name of [parent, ...(members ?? [])]) {
      const lower = name ? links.get(name) : undefined;
      if (lower) found.add(lower);
    }
  }
  return [...found];
}

function macsOf(entry: Link): Mac[] {
  return (['ethernet_mac_address', 'vlan_mac_address'] as const).flatMap((field) => {
    const value = entry[field];
    if (isBlank(value)) return [];
    if (typeof value === 'string' && parseMac(value)) return parseHostMac(value) ?? [];
    throw invalid(['links', entry.index, field], 'is not a MAC; write it with colons, in quotes');
  });
}

function addressAt(value: unknown, index: number): string {
  const ip = typeof value === 'string' ? parseIp(value.trim().replace(/\/\d+$/, '')) : undefined;
  if (!ip) throw invalid(['networks', index, 'ip_address'], 'is not an IP address');
  return ip.toString();
}
