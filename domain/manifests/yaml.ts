import { splitDocuments } from './documents.js';
import { MAX_FILE_BYTES, TOO_LARGE } from './limits.js';
import { parseSyntax } from './syntax.js';
import { TextFault } from './text-fault.js';
import { ValueReader } from './values.js';

/** One YAML or JSON document, as kubectl reads it; null for none. The error names a line and quotes no text. */
export function parseYaml(text: string): unknown {
  if (text.length > MAX_FILE_BYTES) throw new TextFault(TOO_LARGE);
  const [document, second] = splitDocuments(text);
  const value = document ? new ValueReader('last wins').read(parseSyntax(document)).value : null;
  if (second) throw new TextFault('a second document starts here, but there may be only one', second.firstLine);
  return value;
}
