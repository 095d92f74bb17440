import { Fault } from '../errors.js';
import { type Budget, checkStringSize } from '../limits.js';
import { ANY, Dict, List, SizedInt, typeOf, type Value } from '../values.js';

/** Checks an argument against a Go parameter type. A constant in the template may be converted; other values never are. */
export type Parameter<T extends Value = Value> = (value: Value, isConstant: boolean) => T;
type Arguments<P> = { -readonly [K in keyof P]: P[K] extends Parameter<infer T> ? T : never };

export interface TemplateFunction {
  readonly parameters: readonly Parameter[];
  readonly rest?: Parameter;
  /** `and` and `or` evaluate no further than the first argument with this truth. */
  readonly stopsAt?: boolean;
  readonly run: (args: Value[], budget: Budget) => Value;
}

export type FunctionTable = Readonly<Record<string, TemplateFunction>>;

export const any: Parameter = (value) => value ?? null;
export const string: Parameter<string> = (value) => (typeof value === 'string' ? value : wrongType('string', value));
export const bool: Parameter<boolean> = (value) => (typeof value === 'boolean' ? value : wrongType('bool', value));

export const int: Parameter<bigint> = (value, isConstant) => {
  if (isConstant && typeof value === 'number' && Number.isSafeInteger(value)) return BigInt(value);
  return typeof value === 'bigint' ? value : wrongType('int', value);
};

export const float: Parameter<number> = (value, isConstant) => {
  if (isConstant && typeof value === 'bigint') return Number(value);
  return typeof value === 'number' ? value : wrongType('float64', value);
};

export const dict: Parameter<Dict> = (value) => {
  if (value === undefined) return new Dict(new Map(), ANY, true);
  return value instanceof Dict && value.itemType === ANY ? value : wrongType(`map[string]${ANY}`, value);
};

export const list: Parameter<List> = (value) => (value instanceof List ? value : wrongType('a list', value));

function wrongType(expected: string, value: Value): never {
  const hint = expected === 'int' && value instanceof SizedInt ? ' (convert it with int)' : '';
  const got = value === undefined ? 'no value' : typeOf(value);
  throw new Fault(`wrong type for value; expected ${expected}; got ${got}${hint}`);
}

export function fixed<const P extends readonly Parameter[]>(
  parameters: P,
  run: (args: Arguments<P>, budget: Budget) => Value,
): TemplateFunction {
  return { parameters, run: (args, budget) => run(args as Arguments<P>, budget) };
}

export function variadic<const P extends readonly Parameter[], R extends Value>(
  parameters: P,
  rest: Parameter<R>,
  run: (args: [...Arguments<P>, ...R[]], budget: Budget) => Value,
): TemplateFunction {
  return { parameters, rest, run: (args, budget) => run(args as [...Arguments<P>, ...R[]], budget) };
}

export function parameterAt(definition: TemplateFunction, index: number): Parameter {
  return definition.parameters[index] ?? definition.rest ?? any;
}

export function checkArgumentCount(name: string, { parameters, rest }: TemplateFunction, count: number): void {
  if (rest ? count >= parameters.length : count === parameters.length) return;
  throw new Fault(`wrong number of args for ${name}: want ${rest ? 'at least ' : ''}${parameters.length} got ${count}`);
}

/** Pays for the strings that go in and come out. A function that walks a list or a dict pays for that itself. */
export function callFunction(name: string, definition: TemplateFunction, args: Value[], budget: Budget): Value {
  try {
    budget.spend();
    for (const argument of args) if (typeof argument === 'string') budget.spendOnBytes(argument.length);
    const result = definition.run(args, budget);
    if (typeof result === 'string') {
      checkStringSize(result.length);
      budget.spendOnBytes(result.length);
    }
    return result;
  } catch (error) {
    throw error instanceof Fault ? new Fault(`error calling ${name}: ${error.message}`) : error;
  }
}
