import { isWithin } from './paths.js';

/** What to read on a host. */
export interface NodeQuery {
  texts: string[];
  /** Files, or folders of files. */
  hashes: string[];
  /** Each as `KIND:NAME`. */
  kernel: string[];
  packages: string[];
  services: string[];
}

/** What a host has of all that a query names. It may hold secrets, so it never enters a payload. */
export interface ObservedNode {
  texts: Partial<Record<string, string>>;
  /** By path, the SHA-256 of each file. */
  hashes: Record<string, string>;
  /** By `KIND:NAME`. What the kernel lacks, or what cannot be set on this host, has no entry. */
  kernel: Partial<Record<string, string>>;
  /** The sysctls with no entry that a module may still bring. */
  mayComeWithModule: string[];
  packages: Partial<Record<string, { version: string; held: boolean }>>;
  /** The services that start at boot. */
  enabled: string[];
  swapOn: boolean;
}

export const NOTHING_OBSERVED: ObservedNode = {
  texts: {},
  hashes: {},
  kernel: {},
  mayComeWithModule: [],
  packages: {},
  enabled: [],
  swapOn: false,
};

export const MODULE_NOT_LOADED = 'not loaded';
export const ARGUMENT_NOT_SET = 'not set';

/** A query for all that either asks, or nothing if the first asks for it all. */
export function widen(query: NodeQuery, more: NodeQuery): NodeQuery | undefined {
  const parts = Object.keys(more) as (keyof NodeQuery)[];
  const isAsked = (part: keyof NodeQuery, entry: string): boolean =>
    query[part].some((asked) => (part === 'hashes' ? isWithin(entry, asked) : entry === asked));
  const added = parts.map((part) => [part, more[part].filter((entry) => !isAsked(part, entry))] as const);
  if (added.every(([, entries]) => entries.length === 0)) return undefined;
  return { ...query, ...Object.fromEntries(added.map(([part, entries]) => [part, [...query[part], ...entries]])) };
}
