import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The path of one of the lab's shell scripts. They are not compiled, so code in dist/ finds them in the source. */
export function labScript(path: string): string {
  const beside = fileURLToPath(new URL(`../${path}`, import.meta.url));
  return existsSync(beside) ? beside : fileURLToPath(new URL(`../../../lab/${path}`, import.meta.url));
}
