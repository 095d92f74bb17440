import type { Role } from '../provisioning/schema.js';
import { digestOf } from '../resource/names.js';
import { clip, listSome } from '../resource/text.js';
import { describeWish, type PackageWish } from '../ssh/packages.js';
import type { Software } from './schema.js';
import { LIST_FIELDS, mergeWishes, parseSoftwareSpec, type SoftwareSpec } from './spec.js';

/** What one Software asks of a host with certain roles. */
export interface PackageList {
  wishes: PackageWish[];
  /** The wishes in a few words. */
  wanted: string;
  digest: string;
  /** Set if the host cannot have all that is asked of it. */
  conflict?: string;
}

/**
 * Joins the lists of the host's roles. The cluster's other Softwares add no packages, but their pins count: two
 * that disagreed would undo each other's work for ever.
 */
export function packageListFor(roles: Role[], spec: SoftwareSpec, siblings: Software[]): PackageList {
  const chosen = new Map<string, { wish: PackageWish; source: string }>();
  let conflict: string | undefined;
  for (const { wishes, source, isOwn } of listsOf(roles, spec, siblings)) {
    for (const wish of wishes.filter(({ name }) => isOwn || chosen.has(name))) {
      const earlier = chosen.get(wish.name) ?? { wish, source };
      const merged = mergeWishes(earlier.wish, wish);
      if (merged) chosen.set(wish.name, merged === wish ? { wish, source } : earlier);
      else {
        conflict ??=
          `${earlier.source} asks for ${describeWish(earlier.wish)}, but ${source} asks for ${describeWish(wish)}. ` +
          'Both apply to this host, so make them agree.';
      }
    }
  }
  const wishes = [...chosen.values()].map(({ wish }) => wish).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { wishes, wanted: clip(listSome(wishes.map(describeWish)), 200), digest: digestOf(wishes), conflict };
}

function listsOf(
  roles: Role[],
  spec: SoftwareSpec,
  siblings: Software[],
): { wishes: PackageWish[]; source: string; isOwn: boolean }[] {
  const own = roles.map((role) => ({ wishes: spec.packages[role], source: `spec.${LIST_FIELDS[role]}`, isOwn: true }));
  const others = siblings
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap(({ metadata, spec }) => {
      const parsed = parseSoftwareSpec(spec);
      if (!parsed.ok || metadata.deletionTimestamp) return [];
      return roles.map((role) => ({
        wishes: parsed.value.packages[role],
        source: `the Software ${metadata.name}`,
        isOwn: false,
      }));
    });
  return [...own, ...others];
}
