import { BUILTINS } from './builtins.js';
import { DICTS } from './dicts.js';
import { ENCODINGS } from './encodings.js';
import { LISTS } from './lists.js';
import { LOGIC } from './logic.js';
import { NUMBERS } from './numbers.js';
import { PATHS } from './paths.js';
import { PATTERNS } from './patterns.js';
import type { TemplateFunction } from './signature.js';
import { STRINGS } from './strings.js';

/**
 * Every function depends on its arguments alone. Sprig's that read the environment or DNS would leak the worker's
 * secrets, and those that use a clock or randomness would rewrite a Secret at every pass.
 */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  [BUILTINS, DICTS, ENCODINGS, LISTS, LOGIC, NUMBERS, PATHS, PATTERNS, STRINGS].flatMap(
    Object.entries<TemplateFunction>,
  ),
);
