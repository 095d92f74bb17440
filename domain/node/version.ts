import compare from 'semver/functions/compare.js';
import lt from 'semver/functions/lt.js';
import minor from 'semver/functions/minor.js';
import valid from 'semver/functions/valid.js';

export function minorOf(version: string): number {
  return minor(version);
}

export function isOlder(version: string, than: string): boolean {
  return lt(version, than);
}

export function oldest(versions: string[]): string | undefined {
  return versions.toSorted(compare)[0];
}

export function newest(versions: string[]): string | undefined {
  return versions.toSorted(compare).at(-1);
}

export function atLeast(version: string, running: string[]): string {
  return newest([version, ...running]) ?? version;
}

/** The version in a package's version, an image's tag or a program's banner. */
export function versionIn(text: string | undefined): string | undefined {
  return valid(/\d+\.\d+\.\d+/.exec(text ?? '')?.[0]) ?? undefined;
}
