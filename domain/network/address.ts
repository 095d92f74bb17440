import ipaddr from 'ipaddr.js';
import { z } from '../resource/zod.js';

export type Ip = ipaddr.IPv4 | ipaddr.IPv6;

/** Stricter than the library, which would read `10.1` and the octal `010.0.0.1` as other addresses than they seem. */
export function parseIp(text: string): Ip | undefined {
  if (ipaddr.IPv4.isValidFourPartDecimal(text)) return ipaddr.IPv4.parse(text);
  return ipaddr.IPv6.isValid(text) ? ipaddr.process(text) : undefined;
}

export function parseSubnet(text: string): [Ip, number] | undefined {
  const [, address = '', prefix] = /^([^/%]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = parseIp(address);
  return ip && Number(prefix) <= (ip.kind() === 'ipv4' ? 32 : 128) ? [ip, Number(prefix)] : undefined;
}

const NOT_A_HOST = ['linkLocal', 'unspecified', 'multicast', 'broadcast'];

function isUsable(ip: Ip | undefined): ip is Ip {
  return ip !== undefined && !NOT_A_HOST.includes(ip.range()) && !ip.toString().includes('%');
}

/** The address to reach a host at, of those that an inventory lists: IPv4 first, and never a link-local one. */
export function preferredAddress(candidates: readonly (string | undefined)[]): string | undefined {
  const usable = candidates.map((text) => parseIp(text?.trim().replace(/\/\d+$/, '') ?? '')).filter(isUsable);
  return (usable.find((ip) => ip.kind() === 'ipv4') ?? usable[0])?.toString();
}

// A last label that is a number would be resolved as a short, octal or hexadecimal IPv4 address.
const DNS_NAME = /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** An IP address or DNS name in the one spelling that we compare. */
export function parseHostAddress(text: string): string | undefined {
  const ip = parseIp(text);
  if (ip) return isUsable(ip) ? ip.toString() : undefined;
  const name = text.toLowerCase().replace(/\.$/, '');
  return DNS_NAME.test(name) ? name : undefined;
}

export function hostAndPort(address: string, port: number): string {
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}

export const hostAddress = z
  .string()
  .max(253)
  .meta({ crd: { pattern: '^[A-Za-z0-9:][-A-Za-z0-9.:]*$' } })
  .transform((text, context) => {
    const address = parseHostAddress(text);
    if (address) return address;
    const message = 'must be an IP address or a DNS name, not link-local, with no port, prefix length or leading zeros';
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  });

export const subnet = z
  .string()
  .max(49)
  .refine((text) => parseSubnet(text) !== undefined, 'must be a subnet, such as 10.244.0.0/16')
  .meta({ crd: { format: 'cidr' } });
