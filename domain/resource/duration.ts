import parseDuration from 'parse-duration';

/** What we take for a duration. The library alone would also find one in "about 5", and the CRDs need a pattern. */
export const DURATION = /^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$/;

/** The milliseconds in text that matches `DURATION`. */
export function toMilliseconds(text: string): number {
  return Math.round(parseDuration(text) ?? 0);
}
