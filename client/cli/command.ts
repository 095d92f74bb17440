import { InvalidArgumentError, Option, type Command } from 'commander';
import { DURATION, toMilliseconds } from '../../domain/resource/duration.js';
import type { ConnectOptions, Session } from '../resources/session.js';
import { stackFolderOf, whyDiskIsFull } from '../stack/disk.js';
import { warn, type OutputOptions } from './output.js';

export const GROUPS = ['Describe clusters:', 'See what is going on:', 'Act on purpose:', 'Run Metalflow:'] as const;

/**
 * What each file in `commands/` exports. Every one is loaded for `--help`, so it imports anything heavy inside
 * its action.
 */
export interface CommandFile {
  group: (typeof GROUPS)[number];
  define: (program: Command) => void;
}

export function withKubeconfigFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'kubeconfig of the management cluster (default: $KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', 'context in that kubeconfig');
}

export function withConnectionFlags(command: Command): Command {
  return withKubeconfigFlags(command).option('-n, --namespace <name>', "namespace (default: the context's)");
}

export type { OutputOptions };

export function outputFlag(): Option {
  return new Option('-o, --output <format>', 'how to print the result').choices(['text', 'json']).default('text');
}

export function filesFlag(): Option {
  return new Option('-f, --filename <files...>', 'files or folders of YAML or JSON, or - for standard input');
}

export function nodeFlag(): Option {
  return new Option('--node <name>', 'only this node; may be repeated').argParser(
    (name: string, names: string[] = []) => [...names, name],
  );
}

export interface WaitFlags {
  wait?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

// A timer that is longer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const GRACE_MS = 5_000;

export function milliseconds(text: string): number {
  const withUnit = /^\d+$/.test(text) ? `${text}s` : text;
  const value = DURATION.test(withUnit) ? toMilliseconds(withUnit) : 0;
  if (value > 0 && value <= LONGEST_TIMER_MS) return value;
  throw new InvalidArgumentError('It must be a duration such as 90s, 20m or 1h30m, and at most 24d.');
}

export function withWaitFlags(command: Command, until: string): Command {
  return command
    .option('--wait', `show progress until ${until}`)
    .addOption(
      new Option('--timeout <duration>', 'give up after this long, such as 20m')
        .argParser(milliseconds)
        .implies({ wait: true }),
    )
    .hook('preAction', () => {
      const { timeout } = command.opts<WaitFlags>();
      // The wait ends by itself. This is for a server that hangs before it, or after.
      if (timeout) setTimeout(giveUp, Math.min(timeout + GRACE_MS, LONGEST_TIMER_MS)).unref();
    });
}

function giveUp(): void {
  warn('error: The time of --timeout is up, and a server has not answered. `metalflow doctor` looks for the cause.');
  process.exit(1);
}

function warnOfFullDisk({ kubeconfig }: ConnectOptions): void {
  const folder = stackFolderOf(kubeconfig);
  const fault = folder && whyDiskIsFull(folder);
  if (fault) warn(`warning: ${fault}`);
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export async function withSession<T>(
  { kubeconfig, context, namespace }: ConnectOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  warnOfFullDisk({ kubeconfig });
  const { Session } = await import('../resources/session.js');
  const session = new Session({ kubeconfig, context, namespace });
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}
