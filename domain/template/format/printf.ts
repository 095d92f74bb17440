import { characters } from '../bytes.js';
import { type Budget, checkStringSize } from '../limits.js';
import { integerOf, isAbsent, typeOf, type Value } from '../values.js';
import { display, formatValue } from './print.js';
import type { Directive } from './scalars.js';

const WIDEST = 1_000_000;

/** Go's fmt.Sprintf. As there, a faulty format is no error: the fault is described in the output. */
export function printf(format: string, args: readonly Value[], budget: Budget): string {
  return new Formatter(format, args, budget).run();
}

class Formatter {
  private output = '';
  private position = 0;
  private argument = 0;
  private reordered = false;
  private badIndex = false;

  constructor(
    private readonly format: string,
    private readonly args: readonly Value[],
    private readonly budget: Budget,
  ) {}

  run(): string {
    for (;;) {
      this.output += this.take(/[^%]*/y);
      if (!this.take(/%/y)) break;
      this.budget.spend();
      this.directive();
      checkStringSize(this.output.length);
    }
    if (this.reordered || this.argument >= this.args.length) return this.output;
    const describe = (value: Value): string =>
      isAbsent(value) ? '<nil>' : `${typeOf(value)}=${display(value, this.budget)}`;
    return `${this.output}%!(EXTRA ${this.args.slice(this.argument).map(describe).join(', ')})`;
  }

  private directive(): void {
    this.reordered = this.badIndex = false;
    let flags = this.take(/[-+# 0]*/y);
    let width: number | undefined;
    let precision: number | undefined;
    let indexed = this.index();
    if (this.take(/\*/y)) {
      width = this.sizeArgument();
      if (width === undefined) this.output += '%!(BADWIDTH)';
      else if (width < 0) [width, flags] = [-width, `${flags}-`];
      indexed = false;
    } else {
      width = this.size();
      this.badIndex ||= indexed && width !== undefined;
    }
    if (this.take(/\.(?=[^])/y)) {
      this.badIndex ||= indexed;
      indexed = this.index();
      if (this.take(/\*/y)) {
        precision = this.sizeArgument();
        if (precision !== undefined && precision < 0) precision = undefined;
        if (precision === undefined) this.output += '%!(BADPREC)';
        indexed = false;
      } else precision = this.size() ?? 0;
    }
    if (!indexed) this.index();
    const [verb = ''] = characters(this.format.slice(this.position, this.position + 4));
    this.position += verb.length;
    this.output += this.apply({ verb, flags, width, precision });
  }

  private apply(directive: Directive): string {
    const { verb, flags } = directive;
    if (verb === '') return '%!(NOVERB)';
    if (verb === '%') return '%';
    if (this.badIndex) return `%!${verb}(BADINDEX)`;
    if (this.argument >= this.args.length) return `%!${verb}(MISSING)`;
    const value = this.args[this.argument++];
    if (verb !== 'v') return formatValue(value, directive, this.budget);
    const detail = (['#', '+'] as const).find((flag) => flags.includes(flag));
    return formatValue(value, { ...directive, flags: flags.replace(/[#+]/g, ''), detail }, this.budget);
  }

  /** Reads `[n]`, which chooses the next argument. */
  private index(): boolean {
    const text = this.take(/\[[^\]]{0,100}\]|\[/y);
    if (!text) return false;
    this.reordered = true;
    const wellFormed = /^\[\d+\]$/.test(text);
    const index = Number(text.slice(1, -1));
    if (wellFormed && index >= 1 && index <= this.args.length) this.argument = index - 1;
    else this.badIndex = true;
    return wellFormed;
  }

  private size(): number | undefined {
    const digits = this.take(/\d+/y);
    if (Number(digits.slice(0, -1)) > WIDEST) this.position = this.format.length;
    else if (digits) {
      checkStringSize(Number(digits));
      return Number(digits);
    }
    return undefined;
  }

  private sizeArgument(): number | undefined {
    if (this.argument >= this.args.length) return undefined;
    const size = Number(integerOf(this.args[this.argument++]));
    return Math.abs(size) <= WIDEST ? size : undefined;
  }

  private take(pattern: RegExp): string {
    pattern.lastIndex = this.position;
    const text = pattern.exec(this.format)?.[0] ?? '';
    this.position += text.length;
    return text;
  }
}
