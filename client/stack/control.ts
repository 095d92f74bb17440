// A socket in the state folder is how `up` and `down` find the supervisor. Unlike a process ID, it cannot come to
// mean another program after a crash or a reboot.
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { lock } from 'proper-lockfile';

export interface RunningStack {
  pid: number;
  version: string;
  workerFlags: string[];
  kubeconfig: string;
  temporalAddress: string;
  webUi: string;
  hasControllers: boolean;
  /** A service that is being restarted has no process ID. */
  services: { name: string; pid?: number }[];
}

export interface Controlled {
  /** Resolves once the stack has started. */
  status(): Promise<RunningStack>;
  stop(): void;
}

const LONGEST_SOCKET_PATH = 103;
// The retries outlast the lock of a process that was killed.
const LOCKING = { realpath: false, stale: 10_000, retries: { retries: 300, factor: 1, minTimeout: 50 } };

export function controlSocket(folder: string): string {
  const path = join(folder, 'control');
  if (Buffer.byteLength(path) > LONGEST_SOCKET_PATH) {
    throw new Error(`${folder} is too long a path to hold a socket. Give --state-dir one of at most 95 bytes.`);
  }
  return path;
}

async function dial(folder: string): Promise<Socket | undefined> {
  const socket = connect(controlSocket(folder));
  try {
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (['ENOENT', 'ECONNREFUSED'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** Undefined if no supervisor is there. A supervisor that ends before it has answered gives ''. */
async function ask(folder: string, request: 'status' | 'stop'): Promise<string | undefined> {
  const socket = await dial(folder);
  socket?.write(request);
  return socket && text(socket).catch(() => '');
}

/** The folder's stack, if it runs. Waits for one that is starting or stopping. */
export async function runningStack(folder: string): Promise<RunningStack | undefined> {
  const answer = await ask(folder, 'status');
  return answer ? (JSON.parse(answer) as RunningStack) : undefined;
}

/** Returns once the supervisor has ended, and says whether there was one. */
export async function stopStack(folder: string): Promise<boolean> {
  return (await ask(folder, 'stop')) !== undefined;
}

/** Makes this process the folder's supervisor until it exits. False if the folder has one already. */
export async function takeControl(folder: string, stack: Controlled): Promise<boolean> {
  let isStopping = false;
  const server = createServer((socket) => {
    socket.on('error', () => socket.destroy());
    socket.once('data', (request) => {
      isStopping ||= request.toString() === 'stop';
      // From then on nobody gets an answer, and so everybody waits for this process to end.
      if (isStopping) return stack.stop();
      stack.status().then(
        (status) => socket.end(JSON.stringify(status)),
        () => undefined,
      );
    });
  });
  const path = controlSocket(folder);
  const unlock = await lock(path, LOCKING);
  try {
    const other = await dial(folder);
    other?.destroy();
    if (other) return false;
    await rm(path, { force: true });
    await once(server.listen(path), 'listening');
    return true;
  } finally {
    await unlock();
  }
}
