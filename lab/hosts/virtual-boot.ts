import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { labScript } from '../sandbox/scripts.js';
import { nameBoot, PATH, type Boot, type Hardware } from './boot.js';
import { attempt, run, type CommandOptions, type Outcome } from './command.js';
import type { Files } from './files.js';
import { GuestAgent } from './guest-agent.js';
import type { Link } from './segment.js';
import { waitUntil } from './wait.js';

const BOOT_SECONDS = 600;

/** A virtual machine sets up its own network. The default route leads nowhere, as on the other hosts. */
export function networkFiles(links: Link[]): Files {
  return Object.fromEntries(
    links.map(({ mac, address, segment }, index) => [
      `/etc/systemd/network/${index}.network`,
      `[Match]\nMACAddress=${mac}\n[Network]\nAddress=${address}/24\n${index === 0 ? `Gateway=${segment.gateway}\n` : ''}`,
    ]),
  );
}

/** A run of QEMU. */
export class VirtualBoot implements Boot {
  readonly asksForReboot: Promise<boolean>;
  readonly #taps: string[];
  readonly #process: ChildProcess;
  readonly #ended: Promise<unknown>;
  readonly #agent: GuestAgent;
  readonly #log: string;

  constructor(private readonly hardware: Hardware) {
    const { folder, layers, links } = hardware;
    const id = nameBoot(hardware);
    this.#taps = links.map((_, index) => `t${id}-${index}`);
    this.#agent = new GuestAgent(join(folder, 'agent'));
    this.#log = join(folder, 'boot.log');

    const cables = links.map(({ segment, mac }, index) => `${this.#taps[index]},${segment.bridge},${mac}`);
    const log = openSync(this.#log, 'w');
    this.#process = spawn('setpriv', ['--pdeathsig', 'KILL', 'bash', labScript('hosts/virtual-boot.sh')], {
      env: {
        ...{ PATH, FOLDER: folder, LAYERS: layers.join(':'), LINKS: cables.join(' ') },
        PROCESSORS: String(hardware.processors),
        ACCELERATOR: process.env.METALFLOW_VM_ACCELERATOR,
      },
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    this.#ended = once(this.#process, 'exit');
    this.asksForReboot = this.#ended.then(() => this.#process.exitCode === 0);
  }

  async untilSshdListens(): Promise<void> {
    const { name } = this.hardware;
    const isUp = '[ -e /run/sshd.pid ] && ip -4 route show default | grep -q .';
    const listens = async (): Promise<boolean> => {
      if (this.#process.exitCode !== null) throw new Error(`${name} did not boot:\n${readFileSync(this.#log, 'utf8')}`);
      return (await this.#agent.answers()) && (await this.attempt(['sh', '-c', isUp])).code === 0;
    };
    await waitUntil(`sshd on ${name}`, listens, BOOT_SECONDS);
  }

  attempt(command: string[], options?: CommandOptions): Promise<Outcome> {
    return this.#agent.attempt(['/usr/bin/env', '-i', `PATH=${PATH}`, 'HOME=/root', ...command], options);
  }

  async setCables(state: 'up' | 'down'): Promise<void> {
    for (const tap of this.#taps) await run(['ip', 'link', 'set', tap, state]);
  }

  /** Whatever the system had not yet written to its disk is lost. */
  async end(): Promise<void> {
    this.#process.kill('SIGKILL');
    await this.#ended;
    for (const tap of this.#taps) await attempt(['ip', 'link', 'delete', tap]);
  }
}
