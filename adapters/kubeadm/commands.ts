import { withLibraries } from '../../domain/ssh/shell-library.js';
import { callScript, readScript } from '../shell-scripts.js';
import type { OperatingSystem } from '../os/operating-system.js';
import type { Host } from '../ssh/host.js';
import { checkPacked } from '../ssh/packed.js';
import type { FailureOptions } from '../ssh/script-runner.js';

/** Our long commands that change a host share this name, and so one lock. */
export const KUBEADM = 'kubeadm';

const fileOf = (name: string): URL => new URL(`scripts/${name}.sh`, import.meta.url);

/** Runs the installer's scripts, each after the OS's functions and those in `common.sh`. */
export class Commands {
  constructor(
    readonly host: Host,
    private readonly os: OperatingSystem,
  ) {}

  /** A line of shell that may call those functions. */
  line(text: string): string {
    return withLibraries([this.os.shellFunctions, readScript(fileOf('common'))], text);
  }

  /** `false` is an empty argument. */
  script(name: string, ...args: (string | number | boolean)[]): string {
    return this.line(
      callScript(fileOf(name), ...args.map((arg) => (typeof arg === 'boolean' ? (arg ? 'yes' : '') : arg))),
    );
  }

  /** The text that a script prints. For those that run again and again, and so are worth compressing. */
  look(script: string, options: FailureOptions): Promise<string> {
    return checkPacked(this.host, script, options);
  }

  /** Neither a lost connection nor a lost worker interrupts it. Its secrets never reach the disk. */
  async runToTheEnd({ what, reason }: FailureOptions, script: string, name = KUBEADM): Promise<void> {
    const result = await this.host.runDetached({ name, key: what.replaceAll(' ', '-'), script });
    if (result.status === 0) return;
    // What kubeadm's checks find on the host stays until a person mends it. A registry or a cluster may come back.
    const isLasting = /\[ERROR (?!ImagePull|CreateJob|ControlPlaneNodesReady|CRI)/.test(result.output);
    throw this.host.failure(
      isLasting ? { what, reason: 'PreflightFailed', remedy: 'stall' } : { what, reason },
      result,
    );
  }
}

/** What a script has printed with `field`, `lines` and `line`. */
export function parseFields(output: string): Map<string, string> {
  const fields = new Map<string, string>();
  for (const row of output.split('\n')) {
    const [name = '', value = ''] = row.split(/ (.*)/s);
    if (value.startsWith('>')) fields.set(name, `${fields.get(name) ?? ''}${value.slice(1)}\n`);
    else fields.set(name, Buffer.from(value, 'base64').toString());
  }
  return fields;
}
