import { isValidCron } from 'cron-validator';

const SHORTHANDS = ['@hourly', '@daily', '@weekly', '@monthly'];

const FIELDS = [
  ['minute', '0 to 59'],
  ['hour', '0 to 23'],
  ['day of the month', '1 to 31'],
  ['month', '1 to 12'],
  ['day of the week', '0 to 7'],
];

/** What is wrong with a cron expression, so that `apply` can say so before Temporal is asked. */
export function cronFault(expression: string): string | undefined {
  if (SHORTHANDS.includes(expression)) return undefined;
  const parts = expression.trim().split(/\s+/);
  if (parts.length !== FIELDS.length) {
    return `must be five cron fields, such as "0 3 * * *", or one of ${SHORTHANDS.join(', ')}`;
  }
  // The library says only yes or no, so it is asked about one field at a time.
  const wrong = FIELDS.find((_field, index) => {
    const alone = parts.map((part, at) => (at === index ? part : '*')).join(' ');
    return !isValidCron(alone, { alias: true, allowSevenAsSunday: true });
  });
  return wrong && `its ${wrong[0]} must be *, or values from ${wrong[1]}`;
}
