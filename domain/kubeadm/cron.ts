const SHORTHANDS = ['@hourly', '@daily', '@weekly', '@monthly'];

const FIELDS = [
  { name: 'minute', low: 0, high: 59, words: '' },
  { name: 'hour', low: 0, high: 23, words: '' },
  { name: 'day of the month', low: 1, high: 31, words: '' },
  { name: 'month', low: 1, high: 12, words: 'jan feb mar apr may jun jul aug sep oct nov dec' },
  { name: 'day of the week', low: 0, high: 7, words: 'sun mon tue wed thu fri sat' },
];

/** What is wrong with a cron expression, so that `apply` can say so before Temporal is asked. */
export function cronFault(expression: string): string | undefined {
  if (SHORTHANDS.includes(expression)) return undefined;
  const parts = expression.trim().toLowerCase().split(/\s+/);
  if (parts.length !== FIELDS.length) {
    return `must be five cron fields, such as "0 3 * * *", or one of ${SHORTHANDS.join(', ')}`;
  }
  for (const [index, { name, low, high, words }] of FIELDS.entries()) {
    const valueOf = (text: string): number =>
      /^\d+$/.test(text) ? Number(text) : words.split(' ').indexOf(text) + low;
    const fits = (item: string): boolean => {
      const match = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/[1-9]\d?)?$/.exec(item);
      const [, from = String(low), to = from] = match ?? [];
      return match !== null && low <= valueOf(from) && valueOf(from) <= valueOf(to) && valueOf(to) <= high;
    };
    if (!parts[index]?.split(',').every(fits)) return `its ${name} must be *, or values from ${low} to ${high}`;
  }
  return undefined;
}
