const REDACTED = '[redacted]';

// A shorter value would blot out ordinary words, and so give itself away.
const SHORTEST_SECRET = 4;

const SECRET_SHAPES: [RegExp, string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g, REDACTED],
  // The end of a long output may begin in the middle of a key.
  [/^[A-Za-z0-9+/=\r\n]*-----END [A-Z ]*PRIVATE KEY-----/, REDACTED],
  [/\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g, REDACTED],
  [/(certificate[- ]?key["':=\s]{1,20})[0-9a-f]{64}/gi, `$1${REDACTED}`],
  [/(client-key-data["':\s]{1,20})[A-Za-z0-9+/=]+/g, `$1${REDACTED}`],
  // containerd may log its whole configuration, as JSON inside a quoted string.
  [/(\\*"password\\*":\\*").*?(?=\\*",\\*"auth)/g, `$1${REDACTED}`],
  [/(:\/\/)[^\s/]{1,1000}@/g, `$1${REDACTED}@`],
];

/** Removes the given secrets, and whatever looks like a private key, a join secret or a login inside a URL. */
export function redact(text: string, secrets: Iterable<string> = []): string {
  const known = [...secrets].filter(({ length }) => length >= SHORTEST_SECRET).sort((a, b) => b.length - a.length);
  const withoutKnown = known.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
  return SECRET_SHAPES.reduce((rest, [shape, replacement]) => rest.replace(shape, replacement), withoutKnown);
}
