import semver from 'semver';

export function minorOf(version: string): number {
  return semver.minor(version);
}

export function isOlder(version: string, than: string): boolean {
  return semver.lt(version, than);
}

export function oldest(versions: string[]): string | undefined {
  return versions.toSorted(semver.compare)[0];
}

export function newest(versions: string[]): string | undefined {
  return versions.toSorted(semver.compare).at(-1);
}

export function atLeast(version: string, running: string[]): string {
  return newest([version, ...running]) ?? version;
}

/** The version in a package's version, an image's tag or a program's banner. */
export function versionIn(text: string | undefined): string | undefined {
  return semver.valid(/\d+\.\d+\.\d+/.exec(text ?? '')?.[0]) ?? undefined;
}
