import { Fault, OUT_OF_STEPS } from './errors.js';

const MIB = 1024 * 1024;

export const LIMITS = {
  /** Both come from and go to a Secret, which holds no more. */
  templateBytes: MIB,
  outputBytes: MIB,
  stringBytes: 4 * MIB,
  steps: 2_000_000,
  templateCalls: 500,
  nesting: 250,
  patternBytes: 2000,
} as const;

const BYTES_PER_STEP = 32;
const ITEMS_PER_STEP = 8;

/** Counts the work of one run. Work on long strings and lists is paid by size, which bounds memory as well as time. */
export class Budget {
  private steps = 0;

  spend(steps = 1): void {
    this.steps += steps;
    if (this.steps > LIMITS.steps) throw new Fault(`${OUT_OF_STEPS}; the limit is ${LIMITS.steps}`);
  }

  spendOnItems(count: number): void {
    this.spend(count / ITEMS_PER_STEP);
  }

  spendOnBytes(count: number): void {
    this.spend(count / BYTES_PER_STEP);
  }
}

/** Call before building a string whose size the template chooses. */
export function checkStringSize(bytes: number): void {
  if (bytes > LIMITS.stringBytes) throw new Fault(`a string is longer than ${LIMITS.stringBytes / MIB} MiB`);
}

export function checkValueDepth(depth: number): void {
  if (depth > LIMITS.nesting) throw new Fault(`a value contains itself or is more than ${LIMITS.nesting} levels deep`);
}

export function joinBounded(parts: readonly string[], separator: string): string {
  checkStringSize(parts.reduce((size, part) => size + part.length + separator.length, -separator.length));
  return parts.join(separator);
}
