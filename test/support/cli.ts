import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../../dist/client/cli/main.js', import.meta.url));

/** An environment that can lead to nobody's own cluster or Temporal server. */
export function isolatedEnv(extra = {}) {
  return {
    PATH: process.env.PATH,
    // A program may make its cache there.
    HOME: join(tmpdir(), 'metalflow-test-home'),
    KUBECONFIG: '/nonexistent',
    TEMPORAL_ADDRESS: '127.0.0.1:1',
    ...extra,
  };
}

export async function runProgram(program, args, { input = '', env = {}, cwd = undefined } = {}) {
  const child = spawn(program, args, { env: isolatedEnv(env), cwd });
  child.stdin.on('error', () => undefined).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** Runs the built command line, and gives `{ code, stdout, stderr }`. */
export const runCli = (args, options = {}) => runProgram(process.execPath, [CLI, ...args], options);
