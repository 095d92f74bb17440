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

function splitJsonObjects(text: string): Omit<DocumentText, 'firstLine'>[] {
  const objects = [];
  for (let length = lengthOfJsonObject(text); length; length = lengthOfJsonObject(text)) {
    // YAML would take the tabs before an object for indentation.
    const object = text.slice(0, length).replace(/^\s+/, (space) => space.replace(/[^\n]/g, ''));
    objects.push({ text: object, isJson: true });
    text = text.slice(length);
  }
  return [...objects, { text, isJson: false }];
}

/** Zero unless the text starts with a whole JSON object. */
function lengthOfJsonObject(text: string): number {
  const start = /^[ \t\n\ufeff]*(?=\{)/.exec(text)?.[0].length;
  if (start === undefined) return 0;
  try {
    JSON.parse(text.slice(start));
    return text.length;
  } catch (error) {
    const next = /after JSON at position (\d+)/.exec(String(error))?.[1];
    return next ? text.lastIndexOf('}', start + Number(next) - 1) + 1 : 0;
  }
}
