import { run } from './command.js';

export interface Link {
  segment: Segment;
  mac: string;
  address: string;
}

const FIRST_HOST = 11;
const LAST_HOST = 239;

const hex = (byte: number): string => byte.toString(16).padStart(2, '0');

/** One layer-2 network, a /24 on a bridge. Its first address is the lab's own, where packages are served. */
export class Segment {
  readonly bridge: string;
  readonly subnet: string;
  readonly gateway: string;
  #nextHost = FIRST_HOST;
  #nextSpare = LAST_HOST + 1;

  /** The sandbox can open no connection to a hidden segment. */
  constructor(
    private readonly lab: number,
    private readonly isHidden: boolean,
  ) {
    this.bridge = `${isHidden ? 'hidden' : 'lab'}${lab}`;
    this.subnet = `${this.#address(0)}/24`;
    this.gateway = this.#address(1);
  }

  async create(): Promise<void> {
    await ip([
      `link add ${this.bridge} address ${this.#mac(1)} up type bridge`,
      `address add ${this.gateway}/24 dev ${this.bridge}`,
      ...this.#rules('add'),
    ]);
  }

  async remove(): Promise<void> {
    await ip([`link delete ${this.bridge}`, ...this.#rules('delete')]);
  }

  newLink(): Link {
    if (this.#nextHost > LAST_HOST) throw new Error(`A segment holds ${LAST_HOST - FIRST_HOST + 1} hosts at most.`);
    const host = this.#nextHost++;
    return { segment: this, mac: this.#mac(host), address: this.#address(host) };
  }

  spareAddress(): string {
    if (this.#nextSpare > 254) throw new Error(`${this.subnet} has no spare address left.`);
    return this.#address(this.#nextSpare++);
  }

  /** Lets the lab's server answer, and nothing else through. */
  #rules(verb: string): string[] {
    if (!this.isHidden) return [];
    return [
      ...[80, 443].map((port) => `rule ${verb} priority 10 to ${this.subnet} ipproto tcp sport ${port} lookup main`),
      `rule ${verb} priority 20 to ${this.subnet} unreachable`,
    ];
  }

  #address(host: number): string {
    return `10.${this.isHidden ? 78 : 77}.${this.lab}.${host}`;
  }

  #mac(host: number): string {
    return `02:4d:46:${this.isHidden ? '4e' : '4d'}:${hex(this.lab)}:${hex(host)}`;
  }
}

async function ip(commands: string[]): Promise<void> {
  await run(['ip', '-batch', '-'], { input: `${commands.join('\n')}\n` });
}
