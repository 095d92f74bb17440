import { posix } from 'node:path';
import { fixed, type FunctionTable, string } from './signature.js';

/** Go's `path` package. Templates use `dir` and `base` to take a CIDR apart. */
export const PATHS: FunctionTable = {
  base: fixed([string], ([path]) => posix.basename(path) || (path ? '/' : '.')),
  dir: fixed([string], ([path]) => clean(path.slice(0, path.lastIndexOf('/') + 1))),
  clean: fixed([string], ([path]) => clean(path)),
  ext: fixed([string], ([path]) =>
    path.lastIndexOf('.') > path.lastIndexOf('/') ? path.slice(path.lastIndexOf('.')) : '',
  ),
  isAbs: fixed([string], ([path]) => path.startsWith('/')),
};

function clean(path: string): string {
  return posix.normalize(path).replace(/(?<!^)\/$/, '');
}
