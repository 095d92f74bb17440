import ipaddr from 'ipaddr.js';
import { parseIp, parseSubnet, type Ip } from '../network/address.js';
import type { Range } from './pool.js';

/** Addresses are numbers on one line, with IPv6 above all of IPv4, so that the families never meet. */
const IPV6_BASE = 1n << 128n;
const ONE_64 = 1n << 64n;

/** Both ends count. */
export interface Span {
  first: bigint;
  last: bigint;
}

function numberOf(ip: Ip): bigint {
  return BigInt(`0x${Buffer.from(ip.toByteArray()).toString('hex')}`) + (ip.kind() === 'ipv6' ? IPV6_BASE : 0n);
}

export function addressNumber(text: string): bigint | undefined {
  const ip = text.includes('%') ? undefined : parseIp(text);
  return ip && numberOf(ip);
}

export function addressText(address: bigint): string {
  const digits = isIpv6(address) ? address.toString(16).slice(1) : address.toString(16).padStart(8, '0');
  return ipaddr.fromByteArray([...Buffer.from(digits, 'hex')]).toString();
}

export function isIpv6(address: bigint): boolean {
  return address >= IPV6_BASE;
}

export function subnetSpan(subnet: string): Span | undefined {
  const [ip, prefix = 0] = parseSubnet(subnet) ?? [];
  if (!ip) return undefined;
  const hostBits = (1n << BigInt((ip.kind() === 'ipv6' ? 128 : 32) - prefix)) - 1n;
  return { first: numberOf(ip) & ~hostBits, last: numberOf(ip) | hostBits };
}

export function rangeSpan({ start, stop }: Range): Span | undefined {
  const [first, last] = [addressNumber(start), addressNumber(stop)];
  return first === undefined || last === undefined ? undefined : { first, last };
}

export function netmaskOf(subnet: Span): string {
  return addressText((isIpv6(subnet.first) ? 2n * IPV6_BASE : 1n << 32n) - 1n - (subnet.last - subnet.first));
}

/** A static IPv6 range whose bounds are both whole /64s gives out one /64 at a time. */
export function strideOf({ first, last }: Span): bigint {
  return isIpv6(first) && first % ONE_64 === 0n && last % ONE_64 === 0n ? ONE_64 : 1n;
}

export function contains(span: Span, address: bigint): boolean {
  return span.first <= address && address <= span.last;
}

export function overlap(a: Span | undefined, b: Span | undefined): boolean {
  return a !== undefined && b !== undefined && a.first <= b.last && b.first <= a.last;
}

export function sameSpan(a: Span | undefined, b: Span | undefined): boolean {
  return a !== undefined && a.first === b?.first && a.last === b.last;
}

export function describeRange({ start, stop }: Range): string {
  return `IPAM range [${start},${stop}]`;
}
