import { readFileSync } from 'node:fs';
import { sh } from '../domain/ssh/shell.js';

const texts = new Map<string, string>();

/** The text of a `.sh` file, which the build puts beside the module that names it. */
export function readScript(file: URL): string {
  const text = texts.get(file.href) ?? readFileSync(file, 'utf8');
  texts.set(file.href, text);
  return text;
}

/** A script with its arguments. The shell itself sets them, so they show in no process list. */
export function callScript(file: URL, ...args: (string | number)[]): string {
  return `${sh`set -- ${args}`}\n${readScript(file)}`;
}
