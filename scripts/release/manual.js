// Cuts a surface down to what the manual shows, since nothing else is promised.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FOR_CONTRIBUTORS = /(architecture|change-a-workflow|fault-tests|lab|performance|untested)\.md$/;
/** The parts of a line that the manual need not spell out, such as a field's type and a command's arguments. */
const UNSPOKEN = /: \w+$|\bARGUMENT-\d+|\bVALUE\b|^(workflow|signal|query) /g;
/** The manual promises `WORKFLOW_TYPES` as a whole, and users have stored resources with any field of a spec. */
const ALWAYS_PROMISED = /^WORKFLOW_TYPES|^[A-Z]\w+ (is|spec)\b/;

const wordsOf = (text) => text.match(/[-\w]*[a-z][-\w]*/gi) ?? [];

/** The words that these pages give as code, in a sentence or in a block. */
function codeWordsOf(root, pages) {
  const text = pages.map((page) => readFileSync(join(root, page), 'utf8')).join('\n');
  return new Set(text.match(/```[^]*?```|`[^`]+`/g).flatMap(wordsOf));
}

export function shownInManual(root, surface) {
  const pages = readdirSync(join(root, 'docs'), { recursive: true })
    .filter((page) => page.endsWith('.md') && !FOR_CONTRIBUTORS.test(page))
    .map((page) => join('docs', page));
  const manual = codeWordsOf(root, ['README.md', ...pages]);
  const library = codeWordsOf(root, ['docs/reference/library.md']);

  const isShown = (part, line) =>
    ALWAYS_PROMISED.test(line) ||
    wordsOf(line.replace(UNSPOKEN, ' ')).every((word) => (part === 'library' ? library : manual).has(word));
  return Object.fromEntries(
    Object.entries(surface).map(([part, lines]) => [part, lines.filter((line) => isShown(part, line))]),
  );
}
