/** A fault in a file. It never quotes a value, since the file may hold a secret. */
export class TextFault extends Error {
  override readonly name: string = 'TextFault';

  constructor(
    readonly reason: string,
    readonly line?: number,
  ) {
    super(line === undefined ? reason : `line ${line}: ${reason}`);
  }

  /** In the form that editors and terminals link to. */
  locatedIn(source: string): string {
    return `${source}${this.line === undefined ? '' : `:${this.line}`}: ${this.reason}`;
  }
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
