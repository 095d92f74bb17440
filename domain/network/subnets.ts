import { parseIp, parseSubnet } from './address.js';

export function isIPv4(addressOrSubnet: string): boolean {
  return !addressOrSubnet.includes(':') && parseIp(addressOrSubnet.split('/')[0] ?? '') !== undefined;
}

export function prefixOf(subnet: string): number {
  return parseSubnet(subnet)?.[1] ?? 0;
}

export function overlap(one: string, other: string): boolean {
  const [a, b] = [parseSubnet(one), parseSubnet(other)];
  return !!a && !!b && a[0].kind() === b[0].kind() && a[0].match(b[0], Math.min(a[1], b[1]));
}

export function contains(subnet: string, address: string): boolean {
  return overlap(subnet, `${address}/32`);
}
