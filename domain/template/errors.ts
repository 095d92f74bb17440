import { toText } from './bytes.js';

export const OUT_OF_STEPS = 'the template takes too many steps';

/** A template could not be parsed or run. Lines and columns count from 1. */
export class TemplateError extends Error {
  override readonly name = 'TemplateError';

  constructor(
    readonly phase: 'parse' | 'exec',
    readonly line: number,
    readonly column: number,
    readonly problem: string,
  ) {
    super(`line ${line}, column ${column}: ${problem}`);
  }

  get isOutOfSteps(): boolean {
    return this.problem.includes(OUT_OF_STEPS);
  }
}

/** A failure on its way to the code that knows the template's text. Its message is in the engine's byte form. */
export class Fault extends Error {
  constructor(
    message: string,
    public offset?: number,
  ) {
    super(message);
  }
}

const LONGEST_PROBLEM = 500;

export function locate(fault: Fault, phase: TemplateError['phase'], source: string): TemplateError {
  const lines = source.slice(0, fault.offset ?? 0).split('\n');
  const column = [...(lines.at(-1) ?? '')].length + 1;
  return new TemplateError(phase, lines.length, column, toText(fault.message.slice(0, LONGEST_PROBLEM)));
}
