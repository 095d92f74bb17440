/**
 * A Go string is a run of bytes: `len`, `trunc`, `index` and ordering all count that way. Inside the engine every
 * string therefore holds one UTF-8 byte per character, and is converted only at the edges.
 */
const NOT_ASCII = /[\u0080-\uffff]/;

// A well-formed UTF-8 sequence, or else one byte, which is how Go steps through a string.
const CHARACTER =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{2}|[^]/g;

export function toBytes(text: string): string {
  return NOT_ASCII.test(text) ? Buffer.from(text, 'utf8').toString('latin1') : text;
}

export function toText(bytes: string): string {
  return NOT_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1').toString('utf8') : bytes;
}

export function characters(bytes: string): string[] {
  return bytes.match(CHARACTER) ?? [];
}

export function isBrokenCharacter(character: string): boolean {
  return character.length === 1 && character >= '\x80';
}

export function fromCodePoint(code: bigint): string {
  return toBytes(code < 0n || code > 0x10ffffn ? '\ufffd' : String.fromCodePoint(Number(code)));
}

export function toHex(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString('hex');
}
