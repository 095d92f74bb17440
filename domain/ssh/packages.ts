import { sh } from './shell.js';

export const PACKAGE_NAME = /^[a-z0-9][-a-z0-9+.]+$/;

// The epoch, the upstream version and the revision. apt would read a final "-" as a removal.
export const PACKAGE_VERSION = /^(\d+:)?\d([-A-Za-z0-9.+~]*[A-Za-z0-9.+~])?$/;

export interface PackageWish {
  name: string;
  /** Exact, or a prefix followed by `*`. With none, any installed version will do. */
  version?: string;
  state?: 'present' | 'absent';
  /** Keeps the package from upgrades, and allows this wish to move it although it is held. */
  hold?: boolean;
}

export interface PackageFacts {
  version: string;
  architecture: string;
  /** False while it is only unpacked or half configured. */
  installed: boolean;
  held: boolean;
  /** The other names that it answers to. */
  provides: string[];
}

export type HostPackages = Map<string, PackageFacts>;

export const NO_APT_STATUS = 44;

/** Prints the packages in whose line one of the names stands. */
export function queryScript(names: string[]): string {
  const format = '${Package}\\t${Architecture}\\t${Status}\\t${Version}\\t${Provides}\\n';
  return sh`command -v apt-get >/dev/null && command -v dpkg-query >/dev/null || exit ${NO_APT_STATUS}
dpkg --print-architecture
all=$(dpkg-query -W -f ${format})
printf '%s\n' "$all" | grep -wF -e ${['dpkg', ...names].join('\n')}`;
}

export function parsePackages(output: string, names: string[]): HostPackages {
  const [native, ...lines] = output.split('\n');
  const asked = new Set(names);
  const packages: HostPackages = new Map();
  for (const line of lines) {
    const [name = '', architecture = '', status = '', version = '', provided = ''] = line.split('\t');
    const [selection, flag, state = ''] = status.split(' ');
    const provides = provided.split(', ').flatMap((entry) => entry.split(' ')[0] || []);
    if (![name, ...provides].some((item) => asked.has(item)) || ![native, 'all'].includes(architecture)) continue;
    if (['not-installed', 'config-files'].includes(state)) continue;
    const installed = flag === 'ok' && ['installed', 'triggers-pending', 'triggers-awaited'].includes(state);
    packages.set(name, { version, architecture, installed, held: selection === 'hold', provides });
  }
  return packages;
}

/** A wish for any version is met by a package that provides the name, as libfoo1t64 does for libfoo1. */
export function withProviders(wishes: PackageWish[], packages: HostPackages): PackageWish[] {
  const isLeaving = (name: string): boolean => wishes.some((wish) => wish.name === name && wish.state === 'absent');
  return wishes.map((wish) => {
    if (wish.state === 'absent' || wish.version !== undefined || packages.has(wish.name)) return wish;
    const provider = [...packages].find(
      ([name, { installed, provides }]) => installed && provides.includes(wish.name) && !isLeaving(name),
    );
    return provider ? { ...wish, name: provider[0] } : wish;
  });
}

/** dpkg does not print an epoch of zero. */
export function withoutZeroEpoch(version: string): string {
  return version.replace(/^0+:/, '');
}

/** Whether apt has nothing to do for this wish. A hold is not apt's work. */
export function isMet({ version, state }: PackageWish, facts: PackageFacts | undefined): boolean {
  if (state === 'absent') return facts === undefined;
  if (!facts?.installed) return false;
  if (version === undefined) return true;
  return version.endsWith('*')
    ? facts.version.startsWith(version.slice(0, -1))
    : facts.version === withoutZeroEpoch(version);
}

export function describeWish({ name, version, state }: PackageWish): string {
  return state === 'absent' ? `no ${name}` : [name, version].filter(Boolean).join(' ');
}

export function describeChange({ name, state }: PackageWish, after: HostPackages): string {
  return state === 'absent' ? `removed ${name}` : `installed ${name} ${after.get(name)?.version ?? ''}`;
}
