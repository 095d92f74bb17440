import { Command } from 'commander';
import { withWaitFlags } from '../../client/cli/command.js';
import { cronFault, cronWarning, secondRunAfter, temporalExpressions } from '../../domain/backups/cron.js';
import { backoffMs } from '../../domain/resource/backoff.js';
import { duration } from '../../domain/resource/fields.js';

function timeout(text) {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  return withWaitFlags(command, 'it is done').parse(['--timeout', text], { from: 'user' }).opts().timeout;
}

test.each([
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5h', 5_400_000],
  ['1d250ms', 86_400_250],
  ['596h', 2_145_600_000],
])('%s means the same in a resource and after --timeout', (text, milliseconds) => {
  expect([duration.parse(text), timeout(text)]).toEqual([milliseconds, milliseconds]);
});

test.each(['', '0s', '-5s', '1h30', '5 m', '1M', '1w', 'about 5s', '367d'])('%j is refused in both', (text) => {
  expect(duration.safeParse(text).success).toBe(false);
  expect(() => timeout(text)).toThrow('must be a duration');
});

test('--timeout takes a bare number for seconds, and nothing longer than a timer can wait', () => {
  expect(timeout('90')).toBe(90_000);
  expect(() => timeout('597h')).toThrow('at most 24d');
});

test.each(['@daily', ' 0  3 * * * ', '*/99 1,1 31 2 *', '5/10 1-5,3 * JAN-mar/2 sun-sat', '0 0 * * 0,7'])(
  'takes the schedule %j',
  (schedule) => expect(cronFault(schedule)).toBeUndefined(),
);

test.each([
  ['* * * * * *', 'five cron fields'],
  ['*/0 * * * *', 'its minute'],
  ['0 5-1 * * *', 'its hour'],
  ['0 0 L * *', 'its day of the month'],
  ['0 0 * 13 *', 'its month'],
  ['/5 * * * *', 'its minute'],
  ['0 0 ? * *', 'its day of the month'],
  ['0 0 15W * *', 'its day of the month'],
  ['0 0 * * sat-sun', 'its day of the week'],
  ['0 0 * * 1#2', 'its day of the week'],
])('names what is wrong with the schedule %j', (schedule, fault) => {
  expect(cronFault(schedule)).toContain(fault);
});

test.each(['@weekly', '0 3 1 * *', '0 3 * * 0', '0 3 */2 * 0'])('Temporal reads %j as cron does', (schedule) => {
  expect(temporalExpressions(schedule)).toEqual([schedule]);
});

test.each(['0 0 31 2 *', '0 0 30,31 FEB *', '0 0 31 4-6/2,sep */2', '0 0 30-31 2/12 *'])(
  '%j never comes',
  (schedule) => {
    expect(cronWarning(schedule)).toContain('never comes');
  },
);

test.each(['@daily', '0 0 29 2 *', '0 0 31 2 mon', '0 0 31 2-3 *', '0 0 31 2/2 *', '0 0 */31 2 *'])(
  '%j comes',
  (schedule) => {
    expect(cronWarning(schedule)).toBeUndefined();
  },
);

test('a step that is longer than its field names only the first value', () => {
  expect(secondRunAfter('*/90 * * * *', 0)).toBe(2 * 3_600_000);
});

test('jitter also spreads the pauses that have reached the limit', () => {
  const pauses = Array.from({ length: 50 }, () => backoffMs(99, { firstMs: 1, longestMs: 1000, jitter: 0.2 }));
  expect(pauses.filter((pause) => pause < 800 || pause > 1000)).toEqual([]);
  expect(new Set(pauses).size).toBeGreaterThan(1);
});

test('a back-off doubles up to its limit, however many the failures', () => {
  const pauses = [1, 2, 3, 4, 5000].map((failures) => backoffMs(failures, { firstMs: 2000, longestMs: 10_000 }));
  expect(pauses).toEqual([2000, 4000, 8000, 10_000, 10_000]);
});
