import { lineAt, TextFault } from './text-fault.js';

/** Text never has a zero byte, but UTF-16 with no byte-order mark and UTF-32 are full of them. */
export const ZERO_BYTES = 'zero bytes, as UTF-32 and UTF-16 with no byte-order mark do; save the file as UTF-8';

function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8';
}

/** As `decodeText`, but it never throws: bytes that are no character become U+FFFD. */
export function decodeLossily(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** The text of a file in UTF-8, or in UTF-16 with a byte-order mark. Line ends stay as they are. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  const text = decodeLossily(bytes);
  const faultAt = (character: string, reason: string): TextFault =>
    new TextFault(reason, lineAt(text, text.indexOf(character)));
  if (text.includes('\0')) throw faultAt('\0', `this line holds ${ZERO_BYTES}`);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw faultAt('\ufffd', `this line is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
}

/** Unix line ends, and none of the byte-order marks that joining files leaves at the start of a line. */
export function withPlainLines(text: string): string {
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
}
