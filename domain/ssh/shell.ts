const PLAIN_WORD = /^[-\w./:@+,]+$/;

/** One word for a POSIX shell, whatever the text holds. */
export function quote(word: string | number): string {
  const text = String(word);
  if (text.includes('\0')) throw new Error('A shell word cannot hold a NUL character.');
  return PLAIN_WORD.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

type Words = string | number | readonly (string | number)[];

/** A script in which every value is quoted. A list is several words, and backslashes stay as they are typed. */
export function sh(script: TemplateStringsArray, ...values: Words[]): string {
  return String.raw(script, ...values.map((value) => [value].flat().map(quote).join(' ')));
}

/** A script with the same start on every host, whatever the login and sudo have made of the environment. */
export function withEnvironment(script: string, env: Record<string, string> = {}): string {
  const variables = Object.entries(env).map(([name, value]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`"${name}" is not the name of a variable.`);
    return `${name}=${quote(value)}`;
  });
  return [
    'set -eu; umask 022; cd /',
    'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH',
    ['export PATH LC_ALL=C', ...variables].join(' '),
    script,
  ].join('\n');
}
