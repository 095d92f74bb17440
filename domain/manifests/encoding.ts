import { lineAt, TextFault } from './text-fault.js';

function encodingOf(bytes: Uint8Array): string {
  const [first, second, third, fourth] = bytes;
  const mark = Buffer.from(bytes.subarray(0, 4)).toString('hex');
  if (mark === 'fffe0000' || mark === '0000feff') throw new TextFault('the file is UTF-32; save it as UTF-8');
  // With no mark, the zero halves of the first two characters give UTF-16 away.
  if (mark.startsWith('fffe') || (first && second === 0 && third && fourth === 0)) return 'utf-16le';
  if (mark.startsWith('feff') || (first === 0 && second && third === 0 && fourth)) return 'utf-16be';
  return 'utf-8';
}

/** As `decodeText`, but bytes that are no character become U+FFFD. */
export function decodeLossily(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** The text of a UTF-8 or UTF-16 file, without its byte-order mark. Line ends stay as they are. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const text = decodeLossily(bytes);
    throw new TextFault(
      `this line is not valid ${encoding.toUpperCase()}; save the file as UTF-8`,
      lineAt(text, text.indexOf('\ufffd')),
    );
  }
}

/** Unix line ends, and none of the byte-order marks that joining files leaves at the start of a line. */
export function withPlainLines(text: string): string {
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
}
