import { RE2JS, RE2JSException } from 're2js';
import { characters, toBytes, toText } from '../bytes.js';
import { Fault } from '../errors.js';
import { type Budget, checkStringSize, LIMITS } from '../limits.js';
import { List } from '../values.js';
import { fixed, type FunctionTable, int, string } from './signature.js';

interface Match {
  readonly start: number;
  readonly end: number;
  /** Valid until the next match is taken. */
  readonly group: (name: string) => string;
}

const ALL = -1n;

/** RE2 is Go's own syntax, and unlike JavaScript's engine it never backtracks without bound. */
export const PATTERNS: FunctionTable = {
  // Of these functions, sprig lets only this one pass over a faulty pattern.
  regexMatch: fixed([string, string], ([pattern, text], budget) => {
    return compile(pattern, budget) instanceof RE2JS && find(pattern, text, 1n, budget).length > 0;
  }),
  regexFind: fixed([string, string], ([pattern, text], budget) => find(pattern, text, 1n, budget)[0] ?? ''),
  regexFindAll: fixed([string, string, int], ([pattern, text, limit], budget) => {
    const found = find(pattern, text, limit, budget);
    return new List(found, 'string', found.length === 0);
  }),
  regexReplaceAll: fixed([string, string, string], ([pattern, text, replacement], budget) =>
    replace(pattern, text, budget, (match) => expand(replacement, match, budget)),
  ),
  regexReplaceAllLiteral: fixed([string, string, string], ([pattern, text, replacement], budget) =>
    replace(pattern, text, budget, () => replacement),
  ),
  regexSplit: fixed([string, string, int], ([pattern, text, limit], budget) => {
    const found = [...matches(pattern, text, limit, budget)];
    if (limit === 0n) return new List([], 'string', true);
    if (pattern && !text) return new List([''], 'string');
    const parts: string[] = [];
    let [from, to] = [0, 0];
    for (const { start, end } of found) {
      if (limit > 0n && parts.length >= limit - 1n) break;
      if (end > 0) parts.push(text.slice(from, start));
      [from, to] = [end, start];
    }
    if (to !== text.length) parts.push(text.slice(from));
    return new List(parts, 'string');
  }),
};

const compiledInRun = new WeakMap<Budget, Map<string, RE2JS | Fault>>();

function compile(pattern: string, budget: Budget): RE2JS | Fault {
  if (pattern.length > LIMITS.patternBytes) throw new Fault(`the pattern is longer than ${LIMITS.patternBytes} bytes`);
  const cache = compiledInRun.get(budget) ?? new Map<string, RE2JS | Fault>();
  let compiled = cache.get(pattern);
  if (compiled) return compiled;
  try {
    compiled = RE2JS.compile(toText(pattern));
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    compiled = new Fault(toBytes(error.message));
  }
  budget.spend(1000 + 100 * pattern.length + (compiled instanceof RE2JS ? 10 * compiled.programSize() : 0));
  compiledInRun.set(budget, cache.set(pattern, compiled));
  return compiled;
}

function* matches(pattern: string, text: string, limit: bigint, budget: Budget): Generator<Match> {
  const expression = compile(pattern, budget);
  if (expression instanceof Fault) throw expression;
  const matcher = expression.matcher(Buffer.from(text, 'latin1'));
  const group = (name: string): string => {
    const names = matcher.namedGroups;
    const index = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : Object.hasOwn(names, name) ? names[name] : undefined;
    if (index === undefined || index > matcher.groupCount() || matcher.start(index) < 0) return '';
    return text.slice(matcher.start(index), matcher.end(index));
  };
  let previousEnd = -1;
  for (let from = 0, left = limit; left !== 0n && from <= text.length;) {
    // One search may try every instruction on every remaining byte, even when it ends in an early match.
    budget.spend(5);
    budget.spendOnBytes(expression.programSize() * (text.length - from));
    if (!matcher.find(from)) return;
    const [start, end] = [matcher.start(), matcher.end()];
    if (end > start || start !== previousEnd) {
      left--;
      yield { start, end, group };
    }
    previousEnd = end;
    from = end > start ? end : end + (characters(text.slice(end, end + 4))[0]?.length ?? 1);
  }
}

function find(pattern: string, text: string, limit: bigint, budget: Budget): string[] {
  return [...matches(pattern, text, limit, budget)].map(({ start, end }) => text.slice(start, end));
}

function replace(pattern: string, text: string, budget: Budget, replacementFor: (match: Match) => string): string {
  let result = '';
  let from = 0;
  for (const match of matches(pattern, text, ALL, budget)) {
    result += text.slice(from, match.start) + replacementFor(match);
    checkStringSize(result.length);
    from = match.end;
  }
  return result + text.slice(from);
}

/** Go's rules: a name runs as far as it can, so `$1x` means `${1x}`, and an unknown one stands for nothing. */
function expand(replacement: string, match: Match, budget: Budget): string {
  let size = 0;
  budget.spendOnBytes(replacement.length);
  return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_all, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    const text = name === undefined ? '$' : match.group(name);
    budget.spend();
    checkStringSize((size += text.length));
    return text;
  });
}
