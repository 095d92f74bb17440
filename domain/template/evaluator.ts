import { Fault } from './errors.js';
import { display } from './format/print.js';
import { FUNCTIONS } from './functions/index.js';
import { callFunction, checkArgumentCount, parameterAt } from './functions/signature.js';
import { Budget, LIMITS } from './limits.js';
import type { Command, Control, Operand, Pipeline, Program, Statement } from './syntax.js';
import { Dict, integerOf, isAbsent, isTrue, List, NilPointer, SizedInt, Struct, typeOf, type Value } from './values.js';

type Jump = 'break' | 'continue' | undefined;
/** The value that the previous command of a pipeline handed on, if there was one. */
type Piped = readonly [] | readonly [Value];
interface Variable {
  readonly name: string;
  value: Value;
}

export function evaluate(program: Program, data: Value): string {
  return new Run(program).output(data);
}

class Run {
  private readonly budget = new Budget();
  private variables: Variable[] = [];
  private written = '';
  private calls = 0;
  private offset = 0;

  constructor(private readonly program: Program) {}

  output(data: Value): string {
    try {
      this.invoke(this.program.main, data ?? undefined);
      return this.written;
    } catch (error) {
      if (error instanceof Fault) throw new Fault(error.message, this.offset);
      // Calls and nesting have a limit each, but their product can still exceed the JavaScript stack.
      if (/call stack/.test(String(error))) throw new Fault('the template is nested too deeply', this.offset);
      throw error;
    }
  }

  private invoke(body: readonly Statement[], dot: Value): void {
    if (this.calls++ > LIMITS.templateCalls) {
      throw new Fault(`exceeded maximum template depth (${LIMITS.templateCalls})`);
    }
    const outer = this.variables;
    this.variables = [{ name: '$', value: dot }];
    this.statements(body, dot);
    this.variables = outer;
    this.calls--;
  }

  private statements(statements: readonly Statement[], dot: Value): Jump {
    for (const statement of statements) {
      this.offset = statement.offset;
      this.budget.spend();
      const jump = this.statement(statement, dot);
      if (jump) return jump;
    }
    return undefined;
  }

  private statement(statement: Statement, dot: Value): Jump {
    switch (statement.kind) {
      case 'break':
      case 'continue':
        return statement.kind;
      case 'text':
        this.write(statement.text);
        return undefined;
      case 'action': {
        const value = this.pipeline(statement.pipeline, dot);
        if (statement.pipeline.variables.length > 0) return undefined;
        this.write(isAbsent(value) ? '<no value>' : display(dereferenced(value), this.budget));
        return undefined;
      }
      case 'template': {
        const body = this.program.definitions.get(statement.name);
        if (!body) throw new Fault(`template "${statement.name}" not defined`);
        this.invoke(body, statement.pipeline && this.pipeline(statement.pipeline, dot));
        return undefined;
      }
      default:
        return this.control(statement, dot);
    }
  }

  private control(control: Control, dot: Value): Jump {
    const outer = this.variables.length;
    const value = this.pipeline(control.pipeline, dot);
    let jump: Jump;
    if (control.kind === 'range') jump = this.range(control, value, dot);
    else if (isTrue(value)) jump = this.statements(control.body, control.kind === 'with' ? value : dot);
    else jump = this.statements(control.otherwise, dot);
    this.variables.length = outer;
    return jump;
  }

  private range({ pipeline, body, otherwise }: Control, collection: Value, dot: Value): Jump {
    const scope = this.variables.length;
    const [first, second] = pipeline.variables;
    if (second !== undefined && integerOf(collection) !== undefined) {
      throw new Fault("can't use an integer to iterate over more than one variable");
    }
    let empty = true;
    for (const [key, item] of entriesOf(collection, this.budget)) {
      empty = false;
      this.budget.spend();
      if (first !== undefined) this.variable(first).value = second === undefined ? item : key;
      if (second !== undefined) this.variable(second).value = item;
      const jump = this.statements(body, item);
      this.variables.length = scope;
      if (jump === 'break') break;
    }
    // In Go, a `break` in the else branch ends this range, while a `continue` there reaches the range around it.
    return empty && this.statements(otherwise, dot) === 'continue' ? 'continue' : undefined;
  }

  private pipeline({ variables, assigns, commands }: Pipeline, dot: Value): Value {
    let piped: Piped = [];
    for (const command of commands) piped = [this.command(command, piped, dot) ?? undefined];
    const [value] = piped;
    for (const name of variables) {
      if (assigns) this.variable(name).value = value;
      else this.variables.push({ name, value });
    }
    return value;
  }

  private command({ head, args }: Command, piped: Piped, dot: Value): Value {
    this.offset = head.offset;
    if (head.kind === 'function' && head.fields.length === 0) return this.call(head, args, piped, dot);
    if (head.kind === 'literal' && head.value === null) throw new Fault('nil is not a command');
    const hasArguments = args.length + piped.length > 0;
    if (hasArguments && head.fields.length === 0) throw new Fault("can't give argument to non-function");
    return this.operand(head, dot, hasArguments);
  }

  private operand(operand: Operand, dot: Value, hasArguments = false): Value {
    this.offset = operand.offset;
    this.budget.spend(1 + operand.fields.length);
    let value = this.term(operand, dot);
    for (const name of operand.fields) {
      if (value === undefined) return undefined;
      this.offset = operand.offset;
      value = fieldOf(value, name);
    }
    if (hasArguments) throw new Fault(`${operand.fields.join('.')} is not a method but has arguments`);
    return value;
  }

  private term(term: Operand, dot: Value): Value {
    switch (term.kind) {
      case 'literal':
        if (typeof term.value === 'bigint' && term.value >= 2n ** 63n) throw new Fault(`${term.value} overflows int`);
        return term.value ?? undefined;
      case 'dot':
        return dot;
      case 'variable':
        return this.variable(term.name).value;
      case 'function':
        return this.call(term, [], [], dot);
      case 'group':
        return this.pipeline(term.pipeline, dot);
    }
  }

  private call(head: { name: string; offset: number }, args: readonly Operand[], piped: Piped, dot: Value): Value {
    const { name } = head;
    const definition = FUNCTIONS.get(name);
    if (!definition) throw new Fault(`function "${name}" not defined`);
    checkArgumentCount(name, definition, args.length + piped.length);
    const values: Value[] = [];
    for (const argument of args) {
      const value = this.operand(argument, dot);
      if (definition.stopsAt === isTrue(value)) return value;
      values.push(parameterAt(definition, values.length)(value, argument.kind === 'literal'));
    }
    this.offset = head.offset;
    for (const value of piped) values.push(parameterAt(definition, values.length)(value, false));
    return callFunction(name, definition, values, this.budget);
  }

  private variable(name: string): Variable {
    const index = this.variables.findLastIndex((variable) => variable.name === name);
    this.budget.spendOnItems(this.variables.length - index);
    const variable = this.variables[index];
    if (!variable) throw new Fault(`undefined variable: ${name}`);
    return variable;
  }

  private write(text: string): void {
    if (this.written.length + text.length > LIMITS.outputBytes) {
      throw new Fault('the output is larger than 1 MiB, the most that a Secret holds');
    }
    this.written += text;
  }
}

function dereferenced(value: Value): Value {
  return value instanceof Struct && value.isPointer ? new Struct(value.type, value.fields) : value;
}

function fieldOf(receiver: Value, name: string): Value {
  if (receiver instanceof Dict) return receiver.entries.get(name);
  if (receiver === null || receiver instanceof NilPointer) throw new Fault(`nil pointer evaluating field ${name}`);
  const field = receiver instanceof Struct ? receiver.field(name) : undefined;
  if (field) return field.value;
  const known = receiver instanceof Struct ? `, which has ${fieldNames(receiver).join(', ')}` : '';
  throw new Fault(`can't evaluate field ${name} in type ${typeOf(receiver)}${known}`);
}

function fieldNames(struct: Struct): string[] {
  return struct.fields.flatMap(({ name, json, value }) =>
    json === undefined && value instanceof Struct ? [name, ...fieldNames(value)] : [name],
  );
}

function* entriesOf(collection: Value, budget: Budget): Generator<[Value, Value]> {
  const count = integerOf(collection);
  if (collection instanceof Dict) {
    budget.spend(collection.entries.size);
    yield* collection.sorted();
  } else if (collection instanceof List) {
    for (const [index, item] of collection.items.entries()) yield [BigInt(index), item];
  } else if (count !== undefined) {
    for (let i = 0n; i < count; i++) yield [i, collection instanceof SizedInt ? new SizedInt(collection.type, i) : i];
  } else if (!isAbsent(collection)) {
    throw new Fault(`range can't iterate over a value of type ${typeOf(collection)}`);
  }
}
