import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';

const lastLines = new Map();

/** With METALFLOW_TEST_PROGRESS set to a folder, each story's states go to a file there. */
export function noteProgress(story, line) {
  const folder = process.env.METALFLOW_TEST_PROGRESS;
  if (!folder || line === lastLines.get(story)) return;
  mkdirSync(folder, { recursive: true });
  appendFileSync(join(folder, `${story}.log`), `${new Date().toISOString()} ${line}\n`);
  lastLines.set(story, line);
}
