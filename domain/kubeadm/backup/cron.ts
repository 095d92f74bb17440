import { Cron } from 'croner';
import { isValidCron } from 'cron-validator';

const SHORTHANDS = ['@hourly', '@daily', '@weekly', '@monthly'];

const FIELDS = [
  ['minute', '0 to 59'],
  ['hour', '0 to 23'],
  ['day of the month', '1 to 31'],
  ['month', '1 to 12'],
  ['day of the week', '0 to 7'],
];

const fieldsOf = (expression: string): string[] => expression.trim().split(/\s+/);

/** What is wrong with a cron expression, so that `apply` can say so before Temporal is asked. */
export function cronFault(expression: string): string | undefined {
  if (SHORTHANDS.includes(expression)) return undefined;
  const parts = fieldsOf(expression);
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

/** Cron takes a day that either day field names, unless one of them starts with `*`. */
function takesEitherDay([, , day = '*', , weekday = '*']: string[]): boolean {
  return !day.startsWith('*') && !weekday.startsWith('*');
}

/** Expressions that together mean to Temporal, which wants both day fields to match, what this one means to cron. */
export function temporalExpressions(expression: string): string[] {
  const parts = fieldsOf(expression);
  return takesEitherDay(parts) ? [parts.with(4, '*').join(' '), parts.with(2, '*').join(' ')] : [expression];
}

/** Infinity for a date that never comes, and for an expression that is not valid. */
export function secondRunAfter(expression: string, time: number): number {
  if (cronFault(expression)) return Infinity;
  const options = { utcOffset: 0, sloppyRanges: true, domAndDow: !takesEitherDay(fieldsOf(expression)) };
  return new Cron(expression.trim(), options).nextRuns(2, new Date(time))[1]?.getTime() ?? Infinity;
}

const LONGEST = {
  jan: 31,
  feb: 29,
  mar: 31,
  apr: 30,
  may: 31,
  jun: 30,
  jul: 31,
  aug: 31,
  sep: 30,
  oct: 31,
  nov: 30,
  dec: 31,
};

/** Says so if a valid expression names only dates that never come. */
export function cronWarning(expression: string): string | undefined {
  const parts = fieldsOf(expression);
  if (parts.length !== FIELDS.length || takesEitherDay(parts)) return undefined;
  const [, , days = '', months = ''] = parts;
  const numbered = months.toLowerCase().replace(/[a-z]{3}/g, (name) => String(Object.keys(LONGEST).indexOf(name) + 1));
  const comes = Object.values(LONGEST).some(
    (length, index) => names(numbered, index + 1) && Array.from({ length }).some((_, day) => names(days, day + 1)),
  );
  return comes
    ? undefined
    : `The backup schedule "${expression}" names a date that never comes, so no backup is made. Correct it.`;
}

/** For a field that counts from 1. */
function names(field: string, value: number): boolean {
  return field.split(',').some((item) => {
    const [range = '', step] = item.split('/');
    const [first = 1, last = step ? Infinity : first] = range === '*' ? [1, Infinity] : range.split('-').map(Number);
    return value >= first && value <= last && (value - first) % Number(step ?? 1) === 0;
  });
}
