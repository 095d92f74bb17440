import { ethernetMac, isHardwareAddress, leasedAddress, LeaseJournal, wholeNumber } from './record.js';

const NOT_A_LEASE = /^(#|(duid|vendorclass|agent-info)\s|$)/;
// Where an IPv4 row has its MAC, an IPv6 row has an IAID, with a T before it for a temporary address.
const IAID = /^T?\d+$/;

export function looksLikeDnsmasq(text: string): boolean {
  return /^[ \t]*(duid[ \t]+[0-9a-f]{2}:|\d+[ \t]+[-0-9a-fT:]+[ \t]+[0-9a-f]*[.:][0-9a-f.:]+[ \t])/im.test(text);
}

/** Each row is: end, MAC, address, host name, client ID. */
export function parseDnsmasq(text: string): LeaseJournal {
  const journal = new LeaseJournal();
  const lines = text.split('\n').map((line) => line.trim());
  for (const [index, line] of lines.entries()) {
    if (NOT_A_LEASE.test(line)) continue;
    const fields = line.split(/[ \t]+/, 6);
    const [end, hardware = '', addressText] = fields;
    // Only the fields after it show that an address is whole: 10.0.0.1 may be the start of 10.0.0.100.
    if (fields.length < 5 && index === lines.length - 1) {
      journal.isUnfinished = true;
      break;
    }
    const address = leasedAddress(addressText);
    const seconds = wholeNumber(end);
    if (
      fields.length !== 5 ||
      !address ||
      seconds === undefined ||
      !(IAID.test(hardware) || isHardwareAddress(hardware))
    ) {
      journal.skip(
        index + 1,
        'the row is not: end, MAC, address, name, client ID',
        fields.length > 3 ? address : undefined,
      );
      continue;
    }
    const mac = ethernetMac(hardware);
    const endsAt = seconds === 0 ? Infinity : seconds * 1000;
    journal.record(address, mac && { mac, endsAt, recency: endsAt });
  }
  return journal;
}
