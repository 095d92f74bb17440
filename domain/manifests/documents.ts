import { withPlainLines } from './encoding.js';
import { lineAt } from './text-fault.js';

export interface DocumentText {
  text: string;
  firstLine: number;
  isJson: boolean;
}

// The look-behind is not `^`, which would also match after a Unicode line separator.
const SEPARATOR = /(?<=^|\n)---(?=[ \t\n]|$)/;

/** Cuts a file at its `---` lines and between JSON objects, so that a fault in one document hides none in another. */
export function splitDocuments(file: string): DocumentText[] {
  let firstLine = 1;
  return withPlainLines(file)
    .split(SEPARATOR)
    .flatMap(splitJsonObjects)
    .map(({ text, isJson }) => {
      const document = { text, isJson, firstLine };
      firstLine += lineAt(text, text.length) - 1;
      return document;
    })
    .filter(({ text }) => /(^|\n)[ \t]*[^ \t\n#%]/.test(text));
}

function splitJsonObjects(text: string): { text: string; isJson: boolean }[] {
  const objects = [];
  let start = 0;
  for (let end = endOfJsonObject(text, start); end; end = endOfJsonObject(text, start)) {
    objects.push({ text: text.slice(start, end), isJson: true });
    start = end;
  }
  return [...objects, { text: text.slice(start), isJson: false }];
}

function endOfJsonObject(text: string, start: number): number | undefined {
  const opening = /[ \t\n\ufeff]*\{/y;
  opening.lastIndex = start;
  if (!opening.test(text)) return undefined;
  let depth = 1;
  let quoted = false;
  for (let at = opening.lastIndex; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === '\\' ? 1 : 0;
    else if (character === '{') depth++;
    else if (character === '}' && --depth === 0) {
      return isJson(text.slice(opening.lastIndex - 1, at + 1)) ? at + 1 : undefined;
    }
  }
  return undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
