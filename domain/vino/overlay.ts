export type TextMap = Record<string, string>;

/** Lays our labels or annotations over the stored ones. Of the stored, only those that we set earlier can go. */
export function overlay(
  stored: TextMap | undefined,
  ours: TextMap | undefined,
  oursBefore: readonly string[] = [],
): TextMap {
  const others = Object.entries(stored ?? {}).filter(([key]) => !oursBefore.includes(key));
  return { ...Object.fromEntries(others), ...ours };
}
