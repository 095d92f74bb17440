import { Composer, Lexer, LineCounter, Parser, type CST, type ErrorCode, type ParsedNode, type YAMLError } from 'yaml';
import type { DocumentText } from './documents.js';
import { MAX_DEPTH, TOO_DEEP } from './limits.js';
import { KUBECTL_SCHEMA } from './scalars.js';
import { lineAt, TextFault } from './text-fault.js';

export interface SyntaxTree {
  root: ParsedNode | null;
  lineOf: (node: ParsedNode) => number;
}

export const SLASH_COMMENT = 'JSON has no comments, and those of YAML start with "#"; remove this one';
const CHECK_INDENTATION = 'check the indentation, and put a value that holds ": " in quotes';
const INDENT_VALUE = 'indent each later line of a value in brackets or quotes further than its key';

// The library's own messages may quote the text, which may be a Secret's.
const EXPLANATIONS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'this line is indented with a tab; YAML needs spaces',
  BAD_INDENT: `this line is not indented like its neighbours, or a bracket above it is not closed; ${INDENT_VALUE}`,
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape; double it, or use single quotes',
  BAD_SCALAR_START: 'a value that starts with this character must be in quotes',
  BLOCK_AS_IMPLICIT_KEY: `a key stands where a value should; ${CHECK_INDENTATION}`,
  MULTILINE_IMPLICIT_KEY: `a key lacks its ": ", or a value runs on into a key; ${CHECK_INDENTATION}`,
  BLOCK_IN_FLOW: 'a comma or a closing bracket is missing',
  MISSING_CHAR: `a closing quote or bracket, a comma, a "- " or a ": " is missing; also ${INDENT_VALUE}`,
};
const UNEXPECTED = 'this is not valid YAML or JSON; check the indentation, quotes and brackets';

// What comes along from a web page, a chat or a merge. In a document that does not parse, it is the likely cause.
const TRACES_OF_PASTING: [RegExp, string][] = [
  [/^```/m, 'this is a Markdown code fence; remove it'],
  [/^<{7} /m, 'this is the start of a merge conflict; resolve it'],
  [/^\/[/*]/m, SLASH_COMMENT],
  [/^[- ]*([\w./][-\w./]*:)?\u00a0/m, 'this line holds a no-break space; use ordinary spaces'],
];

// Control characters, and the Unicode line breaks, on which versions of YAML disagree.
const NOT_TEXT = /[^\P{Cc}\t\n]|[\u2028\u2029\ufffe\uffff]/u;

export function parseSyntax(document: DocumentText): SyntaxTree {
  const { firstLine, isJson } = document;
  if (!isJson) refuseControlCharacters(document);
  // kubectl ends the last line, and a block of text there then keeps that line break.
  const text = document.text.endsWith('\n') ? document.text : `${document.text}\n`;
  const tree = compose(text, firstLine);
  if (tree instanceof TextFault) throw pastingFault(text, firstLine) ?? tree;
  return tree;
}

function pastingFault(text: string, firstLine: number): TextFault | undefined {
  for (const [trace, reason] of TRACES_OF_PASTING) {
    const at = text.search(trace);
    if (at >= 0) return new TextFault(reason, firstLine + lineAt(text, at) - 1);
  }
  return undefined;
}

function compose(text: string, firstLine: number): SyntaxTree | TextFault {
  const lines = new LineCounter();
  const lineOfOffset = (offset: number): number =>
    firstLine + lines.linePos(Math.min(offset, text.length - 1)).line - 1;
  const composer = new Composer({ ...KUBECTL_SCHEMA, uniqueKeys: false, strict: false });
  const [first, ...rest] = composer.compose(tokensOf(text, lines, lineOfOffset));

  const error = first?.errors.reduce<YAMLError | undefined>((a, b) => (a && a.pos[0] <= b.pos[0] ? a : b), undefined);
  if (error) return new TextFault(EXPLANATIONS[error.code] ?? UNEXPECTED, lineOfOffset(error.pos[0]));
  const extra = rest.find(({ contents }) => contents && contents.range[1] > contents.range[0]);
  if (extra) {
    return new TextFault('kubectl would skip what follows "..."; put "---" before it', lineOfOffset(extra.range[0]));
  }
  return { root: first?.contents ?? null, lineOf: (node) => lineOfOffset(node.range[0]) };
}

function refuseControlCharacters({ text, firstLine }: DocumentText): void {
  const found = NOT_TEXT.exec(text);
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  throw new TextFault(
    `this line holds the control character U+${code}; remove it, or write it as an escape in double quotes`,
    firstLine + lineAt(text, found.index) - 1,
  );
}

/** Feeds the parser by hand, to stop at the depth limit before the rest is read. */
function* tokensOf(text: string, lines: LineCounter, lineOfOffset: (offset: number) => number): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // Besides the collections, the stack holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw new TextFault(TOO_DEEP, lineOfOffset(parser.offset));
  }
  yield* parser.end();
}
