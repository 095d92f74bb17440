import { parse } from 'csv-parse/sync';
import { ethernetMac, isHardwareAddress, leasedAddress, LeaseJournal, wholeNumber } from './record.js';

const NEEDED_COLUMNS = ['address', 'hwaddr', 'valid_lifetime', 'expire', 'state'];
const NUMBER_COLUMNS = ['valid_lifetime', 'expire', 'state', 'lease_type'];
const NEVER_ENDS = 0xffffffff;
const STATE_ASSIGNED = 0;
// The other types of DHCPv6 lease are temporary addresses and delegated prefixes.
const TYPE_ADDRESS = 0;

const isBlank = (line: string): boolean => /^[\s,;]*(#|$)/.test(line);

export function looksLikeKea(text: string): boolean {
  const header = /^[ \t]*[^\s#].*\n/m.exec(text)?.[0] ?? '';
  return /\baddress\b/i.test(header) && /\b(valid_lifetime|hwaddr)\b/i.test(header);
}

/** Reads a memfile CSV for DHCPv4 or DHCPv6. Columns come and go between versions, so they are found by name. */
export function parseKea(text: string): LeaseJournal {
  const journal = new LeaseJournal();
  const lines = text.split('\n');
  const headerIndex = lines.findIndex((line) => !isBlank(line));
  const header = lines[headerIndex] ?? '';
  const delimiter = /[,;\t]/.exec(header)?.[0] ?? ',';
  const columns = fieldsOf(header, delimiter).map((name) => name.toLowerCase());
  const missing = NEEDED_COLUMNS.find((name) => !columns.includes(name));
  if (missing) throw new Error(`line ${headerIndex + 1} looks like Kea's header, but has no column "${missing}"`);

  for (const [index, line] of lines.entries()) {
    if (index <= headerIndex || line === header || isBlank(line)) continue;
    const fields = fieldsOf(line, delimiter);
    const field = (name: string): string | undefined => fields[columns.indexOf(name)];
    // A cut within the last column matters only where that is one that we read.
    const mayBeCut = fields.length < columns.length || [...NEEDED_COLUMNS, 'lease_type'].includes(columns.at(-1) ?? '');
    if (index === lines.length - 1 && mayBeCut) {
      journal.isUnfinished = true;
      break;
    }
    const fault =
      fields.length === columns.length ? addRow(journal, field) : `the row does not have ${columns.length} columns`;
    if (fault) journal.skip(index + 1, fault, fields.length > 1 ? leasedAddress(field('address')) : undefined);
  }
  return journal;
}

/** Kea quotes nothing and escapes its commas, but a spreadsheet adds quotes. Rows never span lines. */
function fieldsOf(line: string, delimiter: string): string[] {
  const fields = line.split(delimiter).map((field) => field.trim());
  if (!fields.some((field) => field.startsWith('"'))) return fields;
  try {
    return parse(line, { delimiter, relax_quotes: true, trim: true })[0] ?? fields;
  } catch {
    return fields;
  }
}

/** Gives the row's fault, if it has one. */
function addRow(journal: LeaseJournal, field: (name: string) => string | undefined): string | undefined {
  const address = leasedAddress(field('address'));
  const hardware = field('hwaddr') ?? '';
  if (!address) return '"address" is not an IP address';
  if (!isHardwareAddress(hardware)) return '"hwaddr" is not a MAC';
  // Only DHCPv6 has a lease_type.
  const numbers = NUMBER_COLUMNS.map((name) => wholeNumber(field(name) ?? String(TYPE_ADDRESS)));
  const [lifetime, expire, state, type] = numbers;
  if (lifetime === undefined || expire === undefined || state === undefined || type === undefined) {
    return `"${NUMBER_COLUMNS[numbers.indexOf(undefined)]}" is not a whole number in plain digits`;
  }

  const mac = ethernetMac(hardware);
  // Kea deletes a lease by writing it again with a lifetime of 0.
  if (!mac || lifetime === 0 || state !== STATE_ASSIGNED || type !== TYPE_ADDRESS) journal.record(address);
  else {
    // Some versions let the end of an endless lease wrap round at 32 bits.
    const renewed = expire >= lifetime ? expire - lifetime : expire + 2 ** 32 - lifetime;
    journal.record(address, {
      mac,
      endsAt: lifetime === NEVER_ENDS ? Infinity : expire * 1000,
      recency: renewed * 1000,
    });
  }
  return undefined;
}
