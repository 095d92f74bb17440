import { shortHash } from '../resource/names.js';
import type { Permit, Wave } from './rollout.js';
import type { Site } from './site.js';
import { includesValue } from './values.js';

/** The oldest are forgotten, and can be shown again from what the clusters run. */
const MOST_ENTRIES = 5000;
const MOST_OF_THE_REACHABLE = 0.9;

/** A set of values by wave, as the status holds it. */
export class ValuesByWave {
  private readonly entries: Set<string>;
  private readonly hashes = new Map<string, string>();

  constructor(stored: string[] = []) {
    this.entries = new Set(stored);
  }

  has(wave: Wave, value: string): boolean {
    return this.entries.size > 0 && this.entries.has(this.entryOf(wave, value));
  }

  add(wave: Wave, value: string): void {
    this.entries.add(this.entryOf(wave, value));
  }

  toStatus(): string[] | undefined {
    return this.entries.size ? [...this.entries].slice(-MOST_ENTRIES) : undefined;
  }

  private entryOf({ name }: Wave, value: string): string {
    const text = `${name}:${value}`;
    const hash = this.hashes.get(text) ?? shortHash(text, 12);
    this.hashes.set(text, hash);
    return hash;
  }
}

export interface WaveSites extends Wave {
  sites: Site[];
  /** A cluster with its labels names no Rollout, and its edit may be on its way. */
  isExpected: boolean;
}

/** `untried` means that none of the wave's clusters wants the value or runs it. */
export type Standing = 'passed' | 'pending' | 'untried';

/** What each wave has shown of each value. It records a value that passes. */
export class Evidence {
  /** When a cluster that already ran a value will have done so for a soak. */
  nextAt = Infinity;
  private readonly standings = new Map<string, Standing>();

  constructor(
    readonly passed: ValuesByWave,
    private readonly permitsOf: (site: Site) => Permit[],
    private readonly now: number,
  ) {}

  standingOf(wave: WaveSites, value: string): Standing {
    const key = `${wave.name}:${value}`;
    const standing = this.standings.get(key) ?? (this.passed.has(wave, value) ? 'passed' : this.weigh(wave, value));
    if (standing === 'passed' && !this.standings.has(key)) this.passed.add(wave, value);
    this.standings.set(key, standing);
    return standing;
  }

  /** The clusters that run a value and have not failed with it. */
  successesOf(wave: WaveSites, value: string): number {
    const isSuccess = (site: Site): boolean =>
      site.change?.state !== 'Running' &&
      site.health.status === 'True' &&
      this.permitOf(site, value)?.state !== 'Failed';
    return wave.sites.filter((site) => runs(site, value) && isSuccess(site)).length;
  }

  private weigh(wave: WaveSites, value: string): Standing {
    const involved = wave.sites.filter((site) => site.wants.includes(value) || runs(site, value));
    if (involved.length === 0) return 'untried';
    const others = involved.filter((site) => !this.hasSoaked(site, value, wave));
    const soaked = involved.length - others.length;
    const reachable = others.filter(
      (site) => site.health.status !== 'Unknown' && this.permitOf(site, value)?.state !== 'Forgiven',
    );
    const passes = soaked >= others.length && soaked >= MOST_OF_THE_REACHABLE * (soaked + reachable.length);
    return passes ? 'passed' : 'pending';
  }

  private hasSoaked(site: Site, value: string, { soak }: Wave): boolean {
    const permit = this.permitOf(site, value);
    if (permit) return permit.state === 'Soaked';
    const { health, values, wants } = site;
    if (wants.includes(value) || health.status !== 'True' || !values) return false;
    const end = Math.max(health.since, Date.parse(values.since)) + soak;
    if (end > this.now) this.nextAt = Math.min(this.nextAt, end);
    return end <= this.now;
  }

  private permitOf(site: Site, value: string): Permit | undefined {
    return this.permitsOf(site).findLast(({ values }) => values.includes(value));
  }
}

export function runs({ values }: Site, value: string): boolean {
  return values !== undefined && includesValue(values.running, value);
}
