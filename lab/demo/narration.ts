const isFancy = process.stdout.isTTY && !process.env.NO_COLOR;
const style = (code: number, text: string): string => (isFancy ? `\x1b[${code}m${text}\x1b[0m` : text);

export function heading(text: string): void {
  console.log(`\n${style(1, `== ${text}`)}`);
}

export function note(text: string): void {
  console.log(text.trimEnd());
}

/** Shows a command as a user would type it. */
export function prompt(command: string, where = ''): void {
  console.log(style(36, `${where}$ ${command}`));
}
