import { randomUUID } from 'node:crypto';
import { Readable, type Writable } from 'node:stream';
import type { ClientChannel } from 'ssh2';
import { retryable, stalled } from '../../domain/resource/problem.js';
import { framedScript, FrameReader } from '../../domain/ssh/frame.js';
import { adviceOnLogin } from '../../domain/ssh/preflight.js';
import { withEnvironment } from '../../domain/ssh/shell.js';
import type { Connection } from './connection.js';

const DEFAULT_TIMEOUT_MS = 120_000;
export const STDOUT_LIMIT = 32 * 2 ** 20;
const STDERR_KEPT = 65_536;

export interface RunOptions {
  /** For files and secrets. Without it, the script's stdin is empty. */
  stdin?: string | Buffer | Readable;
  env?: Record<string, string>;
  timeoutMs?: number;
}

export interface Command extends RunOptions {
  script: string;
  sudo?: boolean;
  /** Takes stdout, in place of the result. */
  sink?: Writable;
  cancellation?: AbortSignal;
}

export interface CommandResult {
  status: number;
  stdout: string;
  stderr: string;
  /** stdout, as it came. */
  bytes: Buffer;
}

/** The login shell may be fish or csh, so all that it gets to see is this one plain command line. */
export function runCommand(connection: Connection, command: Command): Promise<CommandResult> {
  return connection.limitSessions(async () => {
    command.cancellation?.throwIfAborted();
    const marker = `<${randomUUID()}>`;
    const script = framedScript(withEnvironment(command.script, command.env), marker);
    const channel = await connection.exec(command.sudo ? 'sudo -n sh -s' : 'sh -s');
    const cleanUps: (() => void)[] = [];
    try {
      return await new Promise<CommandResult>((resolve, reject) => {
        cleanUps.push(watchForFailure(connection, command, reject));
        converse({ connection, channel, command, marker, resolve, reject });
        if (command.stdin === undefined) channel.end(script);
        else channel.write(script);
      });
    } finally {
      for (const cleanUp of cleanUps) cleanUp();
      if (command.stdin instanceof Readable) command.stdin.unpipe(channel);
      channel.removeAllListeners('data').resume().close();
    }
  });
}

function watchForFailure(connection: Connection, command: Command, fail: (error: Error) => void): () => void {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, cancellation, stdin, sink } = command;
  const signals = cancellation ? [connection.lost, cancellation] : [connection.lost];
  const onAbort = (): void => {
    const aborted = signals.find((signal) => signal.aborted);
    if (aborted) fail(aborted.reason as Error);
  };
  const message = `a command did not end within ${timeoutMs / 1000} s, so its result is unknown. Check the host's load.`;
  const timer = setTimeout(() => fail(retryable('CommandTimedOut', message)), timeoutMs);
  for (const signal of signals) signal.addEventListener('abort', onAbort);
  onAbort();
  sink?.on('error', fail);
  if (stdin instanceof Readable) stdin.on('error', fail);
  if (stdin instanceof Readable && stdin.errored) fail(stdin.errored);
  return () => {
    clearTimeout(timer);
    for (const signal of signals) signal.removeEventListener('abort', onAbort);
  };
}

interface Conversation {
  connection: Connection;
  channel: ClientChannel;
  command: Command;
  marker: string;
  resolve: (result: CommandResult) => void;
  reject: (error: Error) => void;
}

function converse({ connection, channel, command: { stdin, sink }, marker, resolve, reject }: Conversation): void {
  const [out, err] = [new FrameReader(marker), new FrameReader(marker)];
  const chunks: Buffer[] = [];
  let size = 0;
  let stderr: Buffer = Buffer.alloc(0);

  // The markers end a command, not the channel: a daemon that the script started may hold that open.
  const settle = (): void => {
    if (out.status === undefined || err.status === undefined) return;
    const bytes = Buffer.concat(chunks);
    resolve({ status: out.status, bytes, stdout: bytes.toString(), stderr: stderr.toString() });
  };
  const keep = (bytes: Buffer): void => {
    chunks.push(bytes);
    size += bytes.length;
    if (size > STDOUT_LIMIT) reject(stalled('CommandFailed', 'a command printed more than 32 MiB.'));
  };
  const pass = (bytes: Buffer, to: Writable): void => {
    if (bytes.length === 0 || to.write(bytes)) return;
    channel.pause();
    to.once('drain', () => channel.resume());
  };

  channel.on('data', (chunk: Buffer) => {
    const hadStarted = out.started;
    const bytes = out.read(chunk);
    if (out.started && !hadStarted && stdin !== undefined) {
      if (stdin instanceof Readable) stdin.pipe(channel);
      else channel.end(stdin);
    }
    if (sink) pass(bytes, sink);
    else keep(bytes);
    settle();
  });
  channel.stderr.on('data', (chunk: Buffer) => {
    stderr = Buffer.concat([stderr, err.read(chunk)]).subarray(-STDERR_KEPT);
    settle();
  });
  channel.on('error', (error: Error) => reject(connection.lossOf(error.message)));
  channel.on('close', (exitCode: unknown) => {
    // Lets what stderr still holds arrive first.
    setImmediate(() => {
      if (out.started || typeof exitCode !== 'number')
        return reject(connection.lossOf('a command gave no exit status'));
      const answer = `${out.noise}\n${err.noise}`.trim().slice(-500);
      reject(
        stalled('NoShell', `the login works, but starts no shell. ${adviceOnLogin(answer)} The host says: ${answer}`),
      );
    });
  });
}
