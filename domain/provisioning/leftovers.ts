export const HOST_NOT_RESET = 'HostNotReset';

/** A node whose host a deletion did not wipe. */
export interface Leftover {
  name: string;
  address: string;
  /** Kept for the first `CAUSES_SHOWN` only. */
  cause?: string;
}

export const CAUSES_SHOWN = 20;
/** An Event's message holds 1,000 characters, and a name 63. */
const NAMES_PER_NOTICE = 14;

/** Messages for Events that between them name every one. */
export function leftoverNotices(leftovers: Leftover[]): string[] {
  const notices = leftovers.flatMap(({ name, address, cause }) =>
    cause ? `${name} (${address}) was not wiped: ${cause}` : [],
  );
  const others = leftovers.filter(({ cause }) => !cause).map(({ name }) => name);
  for (let start = 0; start < others.length; start += NAMES_PER_NOTICE)
    notices.push(`Not wiped either: ${others.slice(start, start + NAMES_PER_NOTICE).join(', ')}.`);
  return notices;
}
