import fc from 'fast-check';
import { windowAt } from '../../domain/fleet/windows.js';
import { DAYS, fleetSpec } from '../../domain/provisioning/fleet-schema.js';

const maintenanceOf = (timeZone, ...windows) => fleetSpec.parse({ maintenance: { timeZone, windows } }).maintenance;

function stateAt(maintenance, time) {
  const { isOpen, until } = windowAt(maintenance, Date.parse(time));
  return `${isOpen ? 'open' : 'closed'} until ${new Date(until).toISOString().slice(0, 16)}`;
}

test('a window belongs to the day of its start, and windows that touch count as one', () => {
  const night = maintenanceOf('Asia/Tokyo', { days: ['Tue'], start: '23:00', duration: '4h' });
  expect(stateAt(night, '2027-01-05T13:59Z')).toBe('closed until 2027-01-05T14:00');
  expect(stateAt(night, '2027-01-05T17:00Z')).toBe('open until 2027-01-05T18:00');
  expect(stateAt(night, '2027-01-05T18:00Z')).toBe('closed until 2027-01-12T14:00');
  const two = maintenanceOf(undefined, { start: '01:00', duration: '1h' }, { start: '02:00', duration: '30m' });
  expect(stateAt(two, '2027-01-05T01:10Z')).toBe('open until 2027-01-05T02:30');
});

test('a start that summer time skips moves to the next valid time, and the duration is elapsed time', () => {
  // On 14 March 2027 Chicago goes from 02:00 to 03:00, at 08:00 UTC.
  const skipped = maintenanceOf('America/Chicago', { start: '02:30', duration: '1h' });
  expect(stateAt(skipped, '2027-03-14T07:00Z')).toBe('closed until 2027-03-14T08:00');
  expect(stateAt(skipped, '2027-03-14T08:00Z')).toBe('open until 2027-03-14T09:00');
  const across = maintenanceOf('America/Chicago', { start: '01:00', duration: '4h' });
  expect(stateAt(across, '2027-03-14T07:00Z')).toBe('open until 2027-03-14T11:00');
});

test('a start that the end of summer time doubles counts once', () => {
  // On 7 November 2027 Chicago has 01:30 at 06:30 and at 07:30 UTC.
  const doubled = maintenanceOf('America/Chicago', { start: '01:30', duration: '20m' });
  expect(stateAt(doubled, '2027-11-07T06:35Z')).toBe('open until 2027-11-07T06:50');
  expect(stateAt(doubled, '2027-11-07T07:35Z')).toBe('closed until 2027-11-08T07:30');
});

test("a window opens on its day and at its time by the system's own calendar, or just after a gap", () => {
  const zones = ['America/Chicago', 'Europe/Berlin', 'Australia/Lord_Howe', 'Asia/Kathmandu', 'UTC'];
  const nearAChange = fc
    .tuple(fc.constantFrom('03-14', '03-28', '04-04', '10-03', '10-31', '11-07'), fc.integer({ min: -96, max: 24 }))
    .map(([day, hours]) => Date.parse(`2027-${day}T00:00Z`) + hours * 3_600_000);
  const start = fc.constantFrom('00:00', '01:30', '02:00', '02:15', '03:00', '23:45');
  const days = fc.subarray([...DAYS], { minLength: 1 });
  const check = (timeZone, now, start, days) => {
    const maintenance = maintenanceOf(timeZone, { days, start, duration: '10m' });
    const state = windowAt(maintenance, now);
    fc.pre(!state.isOpen);
    const format = { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
    const local = (at) => new Intl.DateTimeFormat('en-US', format).format(at).split(' ');
    const [[day, time], [, before]] = [local(state.until), local(state.until - 60_000)];
    expect(days).toContain(day);
    expect(time === start || (before < start && start < time)).toBe(true);
    expect(windowAt(maintenance, state.until)).toEqual({ isOpen: true, until: state.until + 600_000 });
  };
  fc.assert(fc.property(fc.constantFrom(...zones), nearAChange, start, days, check), { seed: 16, numRuns: 300 });
});
