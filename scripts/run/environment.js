import { runInContext } from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

// Not Date or the timers, which jest's fake timers replace on the global object.
const BUILT_INS =
  'Array, Boolean, Buffer, Error, JSON, Map, Math, Number, Object, Promise, RegExp, Set, String, Symbol';

/** Jest reaches each global through a proxy, which is slow. Constants of the same names are found before it is asked. */
export default class QuickGlobals extends TestEnvironment {
  async setup() {
    await super.setup();
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
  }
}
