import { toBytes } from './bytes.js';
import { Fault } from './errors.js';
import type { Token } from './lexer.js';
import { LIMITS } from './limits.js';
import { characterLiteral, numberLiteral, stringLiteral } from './literals.js';
import type { Command, Control, Operand, Pipeline, Program, Statement, Term } from './syntax.js';

const CONSTANTS = new Map([
  ['true', true],
  ['false', false],
  ['nil', null],
]);
const KEYWORDS = new Set(['block', 'break', 'continue', 'define', 'else', 'end', 'if', 'range', 'template', 'with']);

export function parse(tokens: readonly Token[], isFunction: (name: string) => boolean): Program {
  return new Parser(tokens, isFunction).program();
}

class Parser {
  private position = 0;
  private nesting = 0;
  /** A defined template starts a scope of its own. */
  private scope = { variables: ['$'], ranges: 0 };
  private readonly definitions = new Map<string, Statement[]>();

  constructor(
    private readonly tokens: readonly Token[],
    private readonly isFunction: (name: string) => boolean,
  ) {}

  program(): Program {
    const main = this.statements();
    if (this.peek().kind !== 'end of file') throw this.unexpected('template');
    return { main, definitions: this.definitions };
  }

  /** Reads up to the end of the file, or to the word of an `{{else}}` or `{{end}}`. */
  private statements(): Statement[] {
    const statements: Statement[] = [];
    while (this.peek().kind !== 'end of file') {
      const { kind, text, offset } = this.next();
      if (kind === 'text') statements.push({ kind, offset, text: toBytes(text) });
      else if (this.isAt('end') || this.isAt('else')) break;
      else if (this.nesting === 0 && this.accept('define')) this.definition();
      else statements.push(this.action());
    }
    return statements;
  }

  private action(): Statement {
    const { offset } = this.skipSpace();
    for (const kind of ['if', 'with', 'range'] as const) if (this.accept(kind)) return this.control(kind, offset);
    for (const kind of ['break', 'continue'] as const) {
      if (!this.accept(kind)) continue;
      if (this.scope.ranges === 0) throw new Fault(`{{${kind}}} outside {{range}}`, offset);
      this.close(kind);
      return { kind, offset };
    }
    if (this.accept('template')) {
      const name = this.templateName();
      if (this.skipSpace().kind !== 'close') {
        return { kind: 'template', offset, name, pipeline: this.closedPipeline('template') };
      }
      this.next();
      return { kind: 'template', offset, name };
    }
    if (this.accept('block')) {
      const name = this.templateName();
      const pipeline = this.closedPipeline('block');
      this.define(name, 'block', offset);
      return { kind: 'template', offset, name, pipeline };
    }
    return { kind: 'action', offset, pipeline: this.closedPipeline('command') };
  }

  private control(kind: Control['kind'], offset: number): Control {
    return this.nested(() => {
      const outerVariables = this.scope.variables.length;
      const pipeline = this.closedPipeline(kind);
      if (kind === 'range') this.scope.ranges++;
      const body = this.statements();
      if (kind === 'range') this.scope.ranges--;
      const otherwise = this.otherwise(kind, offset);
      this.scope.variables.length = outerVariables;
      return { kind, offset, pipeline, body, otherwise };
    });
  }

  private otherwise(kind: Control['kind'], offset: number): Statement[] {
    let statements: Statement[] = [];
    if (this.accept('else')) {
      // `else if` and `else with` share one `end` with the first branch.
      if (kind !== 'range' && this.accept(kind)) return [this.control(kind, offset)];
      this.close('else');
      statements = this.statements();
    }
    this.end(kind, offset);
    return statements;
  }

  private definition(): void {
    const { offset } = this.skipSpace();
    const name = this.templateName();
    this.close('define');
    this.define(name, 'define', offset);
  }

  private define(name: string, context: string, offset: number): void {
    const outer = this.scope;
    this.scope = { variables: ['$'], ranges: 0 };
    const body = this.nested(() => this.statements());
    this.end(context, offset);
    this.scope = outer;
    if (isBlank(this.definitions.get(name) ?? [])) this.definitions.set(name, body);
    else if (!isBlank(body)) throw new Fault(`multiple definition of template "${name}"`, offset);
  }

  private templateName(): string {
    if (this.skipSpace().kind !== 'string') throw this.unexpected('place of a quoted template name');
    return stringLiteral(this.next());
  }

  private closedPipeline(context: string): Pipeline {
    const pipeline = this.pipeline(context);
    this.close(context);
    return pipeline;
  }

  private pipeline(context: string): Pipeline {
    const declaration = this.declaration(context);
    const commands: Command[] = [];
    while (!this.isAtEndOfPipeline()) {
      const command = this.command();
      const { kind, fields, offset } = command.head;
      if (commands.length > 0 && (kind === 'literal' || (kind === 'dot' && fields.length === 0))) {
        throw new Fault(`non executable command in pipeline stage ${commands.length + 1}`, offset);
      }
      commands.push(command);
      this.accept('|');
    }
    if (commands.length === 0) throw new Fault(`missing value for ${context}`, this.peek().offset);
    return { ...declaration, commands };
  }

  private declaration(context: string): Omit<Pipeline, 'commands'> {
    const start = this.position;
    const variables: string[] = [];
    while (this.skipSpace().kind === 'variable') {
      variables.push(toBytes(this.next().text));
      const assigns = this.accept('=');
      if (assigns || this.accept(':=')) {
        this.scope.variables.push(...variables);
        return { variables, assigns };
      }
      if (!this.accept(',')) break;
      if (context !== 'range' || variables.length > 1) {
        throw new Fault(`too many declarations in ${context}`, this.peek().offset);
      }
    }
    this.position = start;
    return { variables: [], assigns: false };
  }

  private command(): Command {
    const head = this.operand();
    const args: Operand[] = [];
    for (;;) {
      const separated = this.peek().kind === 'space';
      if (this.isAtEndOfPipeline() || this.isAt('|')) return { head, args };
      if (!separated) throw this.unexpected('operand');
      args.push(this.operand());
    }
  }

  private operand(): Operand {
    const first = this.skipSpace();
    const term: Term = first.kind === 'field' ? { kind: 'dot' } : this.term();
    const fields: string[] = [];
    while (this.peek().kind === 'field') fields.push(toBytes(this.next().text.slice(1)));
    if (fields.length > 0 && (term.kind === 'literal' || first.kind === 'dot')) {
      throw new Fault(toBytes(`unexpected . after ${first.text}`), first.offset);
    }
    return { ...term, offset: first.offset, fields };
  }

  private term(): Term {
    if (this.accept('(')) {
      const pipeline = this.nested(() => this.pipeline('parenthesized pipeline'));
      if (!this.accept(')')) throw new Fault('unclosed left paren', this.peek().offset);
      return { kind: 'group', pipeline };
    }
    if (this.peek().kind === 'symbol' || KEYWORDS.has(this.peek().text)) throw this.unexpected('operand');
    const token = this.next();
    if (token.kind === 'dot') return { kind: 'dot' };
    if (token.kind === 'string') return { kind: 'literal', value: stringLiteral(token) };
    if (token.kind === 'character') return { kind: 'literal', value: characterLiteral(token) };
    if (token.kind === 'number') return { kind: 'literal', value: numberLiteral(token) };
    const name = toBytes(token.text);
    if (token.kind === 'variable') {
      if (!this.scope.variables.includes(name)) throw new Fault(`undefined variable "${name}"`, token.offset);
      return { kind: 'variable', name };
    }
    if (CONSTANTS.has(name)) return { kind: 'literal', value: CONSTANTS.get(name) };
    if (!this.isFunction(name)) throw new Fault(`function "${name}" not defined`, token.offset);
    return { kind: 'function', name };
  }

  private nested<T>(read: () => T): T {
    if (++this.nesting > LIMITS.nesting) {
      throw new Fault(`the template is nested more than ${LIMITS.nesting} levels deep`, this.peek().offset);
    }
    const result = read();
    this.nesting--;
    return result;
  }

  private end(context: string, offset: number): void {
    if (this.peek().kind === 'end of file') throw new Fault(`unexpected EOF: this ${context} has no {{end}}`, offset);
    if (!this.accept('end')) throw this.unexpected(context);
    this.close('end');
  }

  private close(context: string): void {
    if (this.skipSpace().kind !== 'close') throw this.unexpected(context);
    this.next();
  }

  private unexpected(context: string): Fault {
    const { text, offset } = this.peek();
    return new Fault(toBytes(`unexpected ${JSON.stringify(text.trim())} in ${context}`), offset);
  }

  private isAtEndOfPipeline(): boolean {
    return this.isAt(')') || this.peek().kind === 'close';
  }

  private isAt(text: string): boolean {
    return this.skipSpace().text === text;
  }

  private accept(text: string): boolean {
    const found = this.isAt(text);
    if (found) this.position++;
    return found;
  }

  private skipSpace(): Token {
    if (this.peek().kind === 'space') this.position++;
    return this.peek();
  }

  private next(): Token {
    const token = this.peek();
    this.position++;
    return token;
  }

  private peek(): Token {
    return this.tokens[this.position] ?? { kind: 'end of file', text: '', offset: 0 };
  }
}

function isBlank(statements: readonly Statement[]): boolean {
  return statements.every((statement) => statement.kind === 'text' && /^[ \t-\r]*$/.test(statement.text));
}
