import { isAlias, isMap, isScalar, isSeq, type Alias, type ParsedNode, type YAMLMap } from 'yaml';
import { isPlainMap } from '../resource/json.js';
import { digestOf } from '../resource/names.js';
import { clip } from '../resource/text.js';
import { MAX_ALIASED_CHARACTERS, MAX_DEPTH, MIB, TOO_DEEP } from './limits.js';
import { keyText, STANDARD_TAG } from './scalars.js';
import { SLASH_COMMENT, type SyntaxTree } from './syntax.js';
import { TextFault } from './text-fault.js';

/** A value and where it stands in its file. */
export interface Located {
  value: unknown;
  line: number;
  /** How a value that is not text was written. */
  written?: string;
  parts?: Map<string | number, Located>;
}

const TAGGED_TYPES = new Map<string | undefined, (value: unknown) => boolean>([
  [`${STANDARD_TAG}int`, Number.isInteger],
  [`${STANDARD_TAG}float`, (value) => typeof value === 'number'],
  [`${STANDARD_TAG}bool`, (value) => typeof value === 'boolean'],
  [`${STANDARD_TAG}null`, (value) => value === null],
]);

// Text from a web page or a word processor brings spaces that YAML takes for part of a key.
const FALSE_SPACE = /^[\u00a0\u2000-\u200b\u202f\u3000]|[\u00a0\u2000-\u200b\u202f\u3000]$/;

function depthOf(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return 1 + Object.values(value).reduce((deepest: number, part) => Math.max(deepest, depthOf(part)), 0);
}

/** Turns the syntax trees of one file into the JSON values that kubectl would see. */
export class ValueReader {
  private aliasedCharacters = 0;
  private anchors = new Map<string, Located | undefined>();
  private lineOf: SyntaxTree['lineOf'] = () => 1;

  constructor(private readonly repeatedKeys: 'refuse' | 'last wins') {}

  read({ root, lineOf }: SyntaxTree): Located {
    this.anchors = new Map();
    this.lineOf = lineOf;
    return root ? this.node(root, 0) : { value: null, line: 1 };
  }

  private node(node: ParsedNode, depth: number): Located {
    if (isAlias(node)) return this.alias(node, depth);
    if (node.anchor) this.anchors.set(node.anchor, undefined);
    const located = this.content(node, depth);
    if (node.anchor) this.anchors.set(node.anchor, located);
    return located;
  }

  private content(node: Exclude<ParsedNode, Alias>, depth: number): Located {
    const line = this.lineOf(node);
    if (isScalar(node)) {
      const { value, tag } = node;
      if (TAGGED_TYPES.get(tag)?.(value) === false)
        throw new TextFault('this value is not of the type that its tag names', line);
      if (typeof value === 'number' && !Number.isFinite(value)) {
        throw new TextFault('JSON has no infinity and no NaN; put this value in quotes', line);
      }
      return { value, line, written: typeof value === 'string' ? undefined : node.source };
    }
    if (depth >= MAX_DEPTH) throw new TextFault(TOO_DEEP, line);
    if (!isSeq(node)) return this.map(node, depth);
    const items = node.items.map((item) => this.node(item, depth + 1));
    return { value: items.map(({ value }) => value), line, parts: new Map(items.entries()) };
  }

  private alias(node: Alias.Parsed, depth: number): Located {
    const line = this.lineOf(node);
    const target = this.anchors.get(node.source);
    if (!target) {
      const reason = this.anchors.has(node.source)
        ? 'this alias stands inside the value that it refers to'
        : 'this alias has no anchor above it in its document; text that starts with "*" must be in quotes';
      throw new TextFault(reason, line);
    }
    const json = JSON.stringify(target.value);
    this.aliasedCharacters += json.length;
    if (this.aliasedCharacters > MAX_ALIASED_CHARACTERS) {
      throw new TextFault(`the aliases stand for more than the limit of ${MAX_ALIASED_CHARACTERS / MIB} MiB`, line);
    }
    if (depth + depthOf(target.value) > MAX_DEPTH) throw new TextFault(TOO_DEEP, line);
    return { ...target, value: JSON.parse(json), line };
  }

  private map(node: YAMLMap.Parsed, depth: number): Located {
    const parts = new Map<string, Located>();
    const own = new Map<string, Located>();
    for (const pair of node.items) {
      const line = this.lineOf(pair.key);
      const key = this.key(pair.key, depth);
      const part = { ...(pair.value ? this.node(pair.value, depth + 1) : { value: null }), line };
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        for (const [name, merged] of this.merged(part)) parts.set(name, merged);
        continue;
      }
      this.refuseRepeat(key, own.get(key), part);
      own.set(key, part);
      parts.set(key, part);
    }
    const value = Object.fromEntries([...parts].map(([key, part]) => [key, part.value]));
    return { value, line: this.lineOf(node), parts };
  }

  /** Of several maps the first wins. Unlike the standard, kubectl lets them win over the keys above `<<` too. */
  private merged(source: Located): [string, Located][] {
    const maps = Array.isArray(source.value)
      ? source.value.map((value: unknown, index) => ({ ...source.parts?.get(index), value }))
      : [source];
    return maps.reverse().flatMap(({ value, parts }) => {
      if (!isPlainMap(value)) throw new TextFault('"<<" needs a map or a list of maps', source.line);
      return Object.keys(value).map((key): [string, Located] => [
        key,
        { line: source.line, ...parts?.get(key), value: value[key] },
      ]);
    });
  }

  private key(node: ParsedNode, depth: number): string {
    const { value, written = '', line } = this.node(node, depth + 1);
    if (isMap(node)) throw new TextFault('a map stands where a key should; is a {{ template }} not filled in?', line);
    if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'boolean') {
      throw new TextFault('this key is empty, null or a list; put it in quotes', line);
    }
    const unquoted = isScalar(node) && node.type === 'PLAIN' ? node.source : '';
    if (/^\/[/*].* /.test(unquoted)) throw new TextFault(SLASH_COMMENT, line);
    if (FALSE_SPACE.test(unquoted)) {
      throw new TextFault('a no-break or other special space stands next to this key; use ordinary spaces', line);
    }
    return keyText(value, written);
  }

  private refuseRepeat(key: string, earlier: Located | undefined, later: Located): void {
    if (!earlier || this.repeatedKeys === 'last wins' || digestOf(earlier.value) === digestOf(later.value)) return;
    const startsObject = ['apiVersion', 'kind', 'metadata'].includes(key);
    throw new TextFault(
      `the key "${clip(key, 63)}" is already set on line ${earlier.line}, and kubectl would drop that value; ` +
        (startsObject ? 'is a "---" missing between two objects?' : 'remove one of the two'),
      later.line,
    );
  }
}
