/** Lower case, with colons, so that two are equal as text when they are equal in value. */
export type Mac = string & { readonly brand: 'Mac' };

export const MAC_PATTERN = /^[ \t]*([0-9A-Fa-f]{2}[ :.-]*){6}[ \t]*$/;

/** Reads a MAC in any case, with colons, dashes, dots or nothing between the digits. */
export function parseMac(text: string): Mac | undefined {
  if (text.length > 64 || !MAC_PATTERN.test(text.trim())) return undefined;
  return text
    .toLowerCase()
    .match(/[0-9a-f]{2}/g)
    ?.join(':') as Mac;
}

/** As `parseMac`, but nothing for the all-zero MAC, which firmware reports for a NIC that it cannot read. */
export function parseHostMac(text: string | undefined): Mac | undefined {
  const mac = parseMac(text ?? '');
  return mac === '00:00:00:00:00:00' ? undefined : mac;
}

export function dashed(mac: Mac): string {
  return mac.replaceAll(':', '-');
}
