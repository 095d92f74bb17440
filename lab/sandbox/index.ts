import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { sandboxCgroups } from './cgroups.js';
import { labScript } from './scripts.js';

const NAMESPACES = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const CTRL_C_GRACE_MS = 2000;

export interface SandboxOptions {
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Told the sandbox's private folder, which has the same path inside and outside. */
  onStart?: (folder: string) => void;
}

/** The private folder of the sandbox that this process runs in, if it does. */
export function currentSandbox(): string | undefined {
  return process.env.METALFLOW_SANDBOX || undefined;
}

/** Why this machine can run neither a sandbox nor the lab, or undefined if it can. */
export function whyNoSandbox(): string | undefined {
  if (process.platform !== 'linux') return 'The lab needs Linux.';
  if (process.getuid?.() !== 0) return 'The lab needs root, to give each host namespaces of its own.';
  if (!existsSync('/etc/debian_version')) return 'The lab builds its hosts with apt, so it needs Debian or Ubuntu.';
  const probe = spawnSync('unshare', [...NAMESPACES, 'true'], { encoding: 'utf8' });
  if (probe.status === 0) return undefined;
  return `The lab needs to make namespaces, which failed here (${probe.error?.message ?? probe.stderr.trim()}).`;
}

/** Ends the sandbox when this process is told to stop. Returns a function that undoes that. */
function endOnSignals(sandbox: ChildProcess, onSignal: (signal: NodeJS.Signals) => void): () => void {
  const stop = (signal: NodeJS.Signals): void => {
    onSignal(signal);
    // A terminal sends Ctrl-C to the command too, which may have a last word.
    setTimeout(() => sandbox.kill('SIGKILL'), signal === 'SIGINT' ? CTRL_C_GRACE_MS : 0).unref();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  return () => STOP_SIGNALS.forEach((signal) => process.off(signal, stop));
}

/**
 * Runs a command with a network that has only loopback, and with mounts and processes of its own, and returns its exit
 * status. Whatever it started or left in TMPDIR goes when it ends, or when this process does, even by `kill -9`.
 */
export async function runInSandbox(command: string[], options: SandboxOptions = {}): Promise<number> {
  // /tmp is often kept in memory, and a Kubernetes node writes over a gigabyte.
  const folder = mkdtempSync(join(currentSandbox() ?? '/var/tmp', 'metalflow-'));
  const sweeper = spawn('bash', [labScript('sandbox/sweep.sh'), folder, ...sandboxCgroups(folder)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const swept = once(sweeper, 'exit');
  for (const name of ['tmp', 'labs']) mkdirSync(join(folder, name));
  options.onStart?.(folder);

  const dieWithUs = ['--pdeathsig', 'KILL'];
  const holdLock = ['flock', '--no-fork', join(folder, 'running')];
  const init = ['unshare', ...NAMESPACES, 'bash', labScript('sandbox/init.sh')];
  const sandbox = spawn('setpriv', [...dieWithUs, ...holdLock, ...init, ...command], {
    cwd: options.cwd,
    env: { ...process.env, ...options.env, METALFLOW_SANDBOX: folder, TMPDIR: join(folder, 'tmp') },
    stdio: 'inherit',
  });

  let stoppedBy: NodeJS.Signals | undefined;
  const restoreSignals = endOnSignals(sandbox, (signal) => (stoppedBy = signal));
  try {
    const [status] = (await once(sandbox, 'exit')) as [number | null];
    return stoppedBy ? 128 + constants.signals[stoppedBy] : (status ?? 1);
  } finally {
    sweeper.stdin.end();
    await swept;
    restoreSignals();
  }
}
