import { Fault } from '../errors.js';
import { deepEqual, isTrue, kindOf, typeOf } from '../values.js';
import { any, bool, fixed, type FunctionTable, string, variadic } from './signature.js';

export const LOGIC: FunctionTable = {
  default: variadic([any], any, ([fallback, given]) => (isTrue(given) ? given : fallback)),
  empty: fixed([any], ([value]) => !isTrue(value)),
  coalesce: variadic([], any, (values) => values.find(isTrue) ?? null),
  ternary: fixed([any, any, bool], ([yes, no, condition]) => (condition ? yes : no)),
  deepEqual: fixed([any, any], ([a, b], budget) => deepEqual(a, b, budget)),
  kindOf: fixed([any], ([value]) => kindOf(value)),
  kindIs: fixed([string, any], ([kind, value]) => kindOf(value) === kind),
  typeOf: fixed([any], ([value]) => typeOf(value)),
  typeIs: fixed([string, any], ([type, value]) => typeOf(value) === type),
  typeIsLike: fixed([string, any], ([type, value]) => [type, `*${type}`].includes(typeOf(value))),
  fail: fixed([string], ([message]) => {
    throw new Fault(message);
  }),
};
