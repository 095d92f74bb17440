import { parseIp } from '../network/address.js';
import { parseHostMac, type Mac } from '../network/mac.js';

/** Times are milliseconds since 1970. */
export interface DhcpLease {
  mac: Mac;
  address: string;
  /** Infinity if it never ends. */
  endsAt: number;
  /** Higher for a more recent lease: when it was last renewed or, where the file does not say, when it ends. */
  recency: number;
}

/** What a file says, with its last word on each address. */
export class LeaseJournal {
  /** An address with no lease is free, in dispute, or leased to something that has no MAC. */
  readonly byAddress = new Map<string, DhcpLease | undefined>();
  readonly unreadable: { line: number; cause: string }[] = [];
  hasReadableRecord = false;
  /** The last record is cut short, and was left out. */
  isUnfinished = false;

  record(address: string, lease?: Omit<DhcpLease, 'address'>): void {
    this.hasReadableRecord = true;
    this.byAddress.set(address, lease && { ...lease, address });
  }

  /** The record may have given the address to another host, so an earlier lease of it no longer counts. */
  skip(line: number, cause: string, address?: string): void {
    this.unreadable.push({ line, cause });
    if (address) this.byAddress.set(address, undefined);
  }
}

export function leasedAddress(text = ''): string | undefined {
  return text.length <= 45 ? parseIp(text)?.toString() : undefined;
}

/** Stricter than `parseMac`, which would take dnsmasq's `06-aa:bb:cc:dd:ee`, a hardware type and five bytes, for one. */
export function ethernetMac(text: string): Mac | undefined {
  return /^[0-9a-f]{2}([:-])([0-9a-f]{2}\1){4}[0-9a-f]{2}$/i.test(text) ? parseHostMac(text) : undefined;
}

/** Nothing, or the hardware address of any kind of link. */
export function isHardwareAddress(text: string): boolean {
  return text.length < 1000 && /^([0-9a-f]{2}([:-][0-9a-f]{2})*-?)?$/i.test(text);
}

export function wholeNumber(text = ''): number | undefined {
  return /^\d{1,12}$/.test(text) ? Number(text) : undefined;
}

export function byRecency(a: DhcpLease, b: DhcpLease): number {
  return a.recency === b.recency ? 0 : b.recency - a.recency;
}
