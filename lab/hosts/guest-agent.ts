import { createConnection } from 'node:net';
import { createInterface } from 'node:readline';
import pLimit from 'p-limit';
import { parseJson } from '../../domain/resource/json.js';
import { z } from '../../domain/resource/zod.js';
import type { CommandOptions, Outcome } from './command.js';
import { waitUntil } from './wait.js';

const reply = z.object({
  id: z.number(),
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
});
const started = z.object({ pid: z.number() });
const text = z
  .string()
  .default('')
  .transform((base64) => Buffer.from(base64, 'base64').toString());
const status = z.object({ exited: z.boolean(), exitcode: z.number().default(137), 'out-data': text, 'err-data': text });

// An emulated machine that is busy may take minutes over anything.
const PATIENCE_SECONDS = 600;

/** QEMU's agent in a virtual machine. It is reached through a serial port, and so needs no network. */
export class GuestAgent {
  // The port takes one caller at a time.
  readonly #inTurn = pLimit(1);
  #requests = 0;

  constructor(private readonly socket: string) {}

  answers(): Promise<boolean> {
    return this.#ask('guest-ping', {}, 2).then(
      () => true,
      () => false,
    );
  }

  async attempt([path, ...arg]: string[], { input = '' }: CommandOptions = {}): Promise<Outcome> {
    const stdin = input.length ? { 'input-data': Buffer.from(input).toString('base64') } : {};
    const { pid } = started.parse(await this.#ask('guest-exec', { path, arg, 'capture-output': true, ...stdin }));
    let seen = status.parse({ exited: false });
    const hasEnded = async (): Promise<boolean> =>
      (seen = status.parse(await this.#ask('guest-exec-status', { pid }))).exited;
    await waitUntil(`${path} to end`, hasEnded, PATIENCE_SECONDS);
    return { code: seen.exitcode, stdout: seen['out-data'], stderr: seen['err-data'] };
  }

  #ask(execute: string, args: object, seconds = 60): Promise<unknown> {
    const id = ++this.#requests;
    return this.#inTurn(async () => {
      const port = createConnection({ path: this.socket, signal: AbortSignal.timeout(seconds * 1000) });
      try {
        port.write(`${JSON.stringify({ execute, arguments: args, id })}\n`);
        for await (const line of createInterface(port)) {
          const answer = parseJson(reply, line);
          // It may be the answer for a caller that gave up.
          if (answer?.id !== id) continue;
          if (answer.error) throw new Error(answer.error.desc);
          return answer.return;
        }
        throw new Error('The virtual machine has shut down.');
      } finally {
        port.destroy();
      }
    });
  }
}
