import { Readable } from 'node:stream';
import type { ReadableStream as NodeWebStream } from 'node:stream/web';

/** How every file of the `age` program begins. */
export const AGE_HEADER = 'age-encryption.org/';

// Left to itself, Node.js 20 queues as many chunks as it would otherwise queue bytes.
const toWeb = (source: Readable): ReadableStream<Uint8Array> =>
  Readable.toWeb(source, { strategy: { highWaterMark: 4 } }) as ReadableStream<Uint8Array>;

export async function encrypt(source: Readable, recipients: string[]): Promise<Readable> {
  const encrypter = new (await import('age-encryption')).Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return Readable.fromWeb((await encrypter.encrypt(toWeb(source))) as NodeWebStream);
}

export async function decrypt(source: Readable, identities: string[]): Promise<Readable> {
  const decrypter = new (await import('age-encryption')).Decrypter();
  for (const identity of identities) decrypter.addIdentity(identity);
  return Readable.fromWeb((await decrypter.decrypt(toWeb(source))) as NodeWebStream);
}
