import Encoding from 'encoding-japanese';
import { lineAt, TextFault } from './text-fault.js';

// The library is shown only the first character, since a zero byte further on is damage and says nothing.
function encodingOf(bytes: Uint8Array): string {
  const found = Encoding.detect(bytes.subarray(0, 2), ['UTF16LE', 'UTF16']);
  return found === 'UTF16LE' ? 'utf-16le' : found ? 'utf-16be' : 'utf-8';
}

/** Why none of a file can be read, if its encoding is the cause. */
export function encodingFault(bytes: Uint8Array): string | undefined {
  return Encoding.detect(bytes.subarray(0, 4), 'UTF32') ? 'the file is UTF-32; save it as UTF-8' : undefined;
}

/** As `decodeText`, but it never throws: bytes that are no character become U+FFFD, and UTF-32 is garbled. */
export function decodeLossily(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** The text of a UTF-8 or UTF-16 file, without its byte-order mark. Line ends stay as they are. */
export function decodeText(bytes: Uint8Array): string {
  const fault = encodingFault(bytes);
  if (fault) throw new TextFault(fault);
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
