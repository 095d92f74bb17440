import { spawn } from 'node:child_process';
import { once } from 'node:events';

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

export interface CommandOptions {
  input?: string | Buffer;
}

/** Runs a program to its end, whatever its exit status. */
export async function attempt([program = '', ...args]: string[], options: CommandOptions = {}): Promise<Outcome> {
  const child = spawn(program, args);
  const outcome = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (outcome.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (outcome.stderr += text));
  // A program need not read its input.
  child.stdin.on('error', () => {}).end(options.input);
  const [code] = (await once(child, 'close')) as [number | null];
  return { ...outcome, code: code ?? 137 };
}

export function outputOf(what: string, { code, stdout, stderr }: Outcome): string {
  if (code === 0) return stdout;
  throw new Error(`${what} ended with status ${code}:\n${`${stdout}${stderr}`.slice(-4000)}`);
}

/** Returns what a program printed, or throws if it failed. */
export async function run(command: string[], options?: CommandOptions): Promise<string> {
  return outputOf(command.join(' '), await attempt(command, options));
}
