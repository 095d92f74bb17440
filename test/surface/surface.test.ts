import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const { surface: released } = JSON.parse(readFileSync(new URL('released.json', import.meta.url), 'utf8'));

// In a process of its own, since Jest's loader trips over modules that are imported side by side.
const PRINT_SURFACE = `
  const { surfaceOf } = await import('./scripts/release/surface.js');
  console.log(JSON.stringify(await surfaceOf(process.cwd())));`;
const cwd = fileURLToPath(new URL('../..', import.meta.url));
const today = JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', PRINT_SURFACE], { cwd }));

test.each(Object.keys(released))('nothing of the release is missing from today’s %s', (part) => {
  expect(released[part]).not.toEqual([]);
  expect(released[part].filter((line) => !today[part].includes(line))).toEqual([]);
});
