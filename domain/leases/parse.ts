import { decodeLossily, withPlainLines, ZERO_BYTES } from '../manifests/encoding.js';
import { MIB } from '../manifests/limits.js';
import { looksLikeDnsmasq, parseDnsmasq } from './dnsmasq.js';
import { looksLikeIsc, parseIsc } from './isc.js';
import { looksLikeKea, parseKea } from './kea.js';
import { byRecency, LeaseJournal, type DhcpLease } from './record.js';

export const MAX_LEASE_FILE_BYTES = 64 * MIB;

/** `empty` is a file that does not show its format yet. */
export type LeaseFormat = 'isc' | 'dnsmasq' | 'kea' | 'empty';

const PARSERS = { isc: parseIsc, dnsmasq: parseDnsmasq, kea: parseKea };
const NO_LEASE_FILE = 'it is not a lease file of ISC dhcpd, dnsmasq or Kea (CSV with its header first)';
const TELLING_BYTES = 64 * 1024;
const LONGEST_FIRST_LINE = 1024;

export function checkLeaseFileSize(bytes: number): void {
  if (bytes <= MAX_LEASE_FILE_BYTES) return;
  throw new Error(`it is larger than the limit of ${MAX_LEASE_FILE_BYTES / MIB} MiB; have the DHCP server compact it`);
}

// Host names come from clients in any encoding, and we read none of them.
const textOf = (bytes: Uint8Array): string => withPlainLines(decodeLossily(bytes));
const withoutComments = (text: string): string => text.replace(/^[ \t]*#.*/gm, '').trimStart();

/** Nothing if it is no lease file. */
export function leaseFormatOf(bytes: Uint8Array): LeaseFormat | undefined {
  const start = textOf(bytes.subarray(0, TELLING_BYTES));
  if (looksLikeKea(start)) return 'kea';
  if (looksLikeIsc(start)) return 'isc';
  if (looksLikeDnsmasq(start)) return 'dnsmasq';
  const rest = withoutComments(start);
  return bytes.length <= TELLING_BYTES && rest.length < LONGEST_FIRST_LINE && !/[\n\0]/.test(rest)
    ? 'empty'
    : undefined;
}

/** Throws a clause that says what is wrong with the file as a whole. A fault in one record costs only that record. */
export function parseLeaseFile(bytes: Uint8Array): LeaseJournal {
  checkLeaseFileSize(bytes.length);
  const format = leaseFormatOf(bytes);
  const text = textOf(bytes);
  if (!format) throw new Error(text.includes('\0') ? `${NO_LEASE_FILE}, and it holds ${ZERO_BYTES}` : NO_LEASE_FILE);
  if (format === 'empty') return Object.assign(new LeaseJournal(), { isUnfinished: withoutComments(text) !== '' });
  const journal = PARSERS[format](text);
  const [fault] = journal.unreadable;
  if (fault && !journal.hasReadableRecord) throw new Error(`no record is valid; on line ${fault.line}, ${fault.cause}`);
  return journal;
}

/** The most recent first. `now` is in milliseconds since 1970. */
export function liveLeases({ byAddress }: Pick<LeaseJournal, 'byAddress'>, now: number): DhcpLease[] {
  return [...byAddress.values()]
    .filter((lease): lease is DhcpLease => lease !== undefined && lease.endsAt > now)
    .sort(byRecency);
}
