import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from './set-up.js';

/** Whether jest's arguments may select a test that starts lab hosts. Others need not wait for the lab's images. */
export function mayUseLab(args) {
  const patterns = args.filter((arg) => /^test\/[\w./-]*$/.test(arg));
  if (patterns.length === 0) return true;

  const testFiles = readdirSync(join(root, 'test'), { recursive: true }).map((file) => join('test', file));
  const selected = testFiles.filter((file) => file.endsWith('.test.ts') && patterns.some((p) => file.startsWith(p)));
  const reached = new Set(selected);
  for (const file of reached) {
    if (file.startsWith('lab/hosts/')) return true;
    if (!existsSync(join(root, file))) continue;
    for (const [, path] of readFileSync(join(root, file), 'utf8').matchAll(/from '(\.[^']+)\.js'/g)) {
      reached.add(join(dirname(file), `${path}.ts`));
    }
  }
  return false;
}
