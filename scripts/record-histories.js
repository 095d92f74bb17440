// Runs tests, and keeps those of their workflow histories that take a step which no saved history takes.
// Usage: npm run record-histories -- [--replace] [--from FOLDER | TEST_FILE...]
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { root, say } from './run/set-up.js';

const SAVED = join(root, 'test/replay/histories');
const TESTS = [
  'test/provisioning/kud-life.test.ts',
  'test/software/end-to-end.test.ts',
  'test/vino/lifecycle.test.ts',
  'test/machine/creation.test.ts',
  'test/machine/deletion.test.ts',
  'test/kubeadm/install.test.ts',
  'test/kubeadm/patching.test.ts',
  'test/fleet/workflows.test.ts',
  'test/replay/scheduled-workflows.test.ts',
];
const LONGEST_HISTORY = 400;

const decode = ({ data = '' }) => Buffer.from(data, 'base64').toString();

/** What the workflow did at this event, if replay checks it. */
function stepOf({ eventType, activityTaskScheduledEventAttributes: scheduled, markerRecordedEventAttributes: marker }) {
  if (scheduled) return scheduled.activityType.name;
  if (!marker) return /TIMER|CONTINUED_AS_NEW|CHILD|TASK_FAILED|EXECUTION_COMPLETED/.exec(eventType) && eventType;
  const details = JSON.parse(decode((marker.details.data ?? marker.details['patch-data']).payloads[0]));
  return details.activity_type ?? `patch ${details.id}`;
}

function readHistories(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.json'));
  return files.map((file) => {
    const { events } = JSON.parse(readFileSync(join(folder, file), 'utf8'));
    // Replay would carry out a task that is still open, with no activities to call.
    while (/WORKFLOW_TASK_(SCHEDULED|STARTED)/.test(events.at(-1).eventType)) events.pop();
    const type = events[0].workflowExecutionStartedEventAttributes.workflowType.name;
    return {
      type,
      events,
      steps: new Set(events.flatMap((event) => stepOf(event) ?? []).map((step) => `${type} ${step}`)),
    };
  });
}

/** Leaves out what names this machine or its folders. Replay reads none of it. */
function anonymous(key, value) {
  if (['identity', 'stackTrace', 'taskId', 'binaryChecksum', 'workerVersion'].includes(key)) return undefined;
  if (value?.kind === 'TASK_QUEUE_KIND_STICKY') return { ...value, name: 'sticky' };
  return value;
}

/** Picks, again and again, the history that shows most that is new for its length. */
function* pick(candidates, known) {
  const news = ({ steps }) => [...steps].filter((step) => !known.has(step)).length;
  const worth = (history) => news(history) / (history.events.length + 30);
  for (;;) {
    const [best] = candidates.toSorted((a, b) => worth(b) - worth(a));
    if (!best || news(best) === 0) return;
    for (const step of best.steps) known.add(step);
    yield best;
  }
}

function save({ type, events }) {
  const text = `{"events":[\n${events.map((event) => JSON.stringify(event, anonymous)).join(',\n')}\n]}\n`;
  const file = join(type, `${createHash('sha256').update(text).digest('hex').slice(0, 8)}.json`);
  mkdirSync(join(SAVED, type), { recursive: true });
  writeFileSync(join(SAVED, file), text);
  say(`Saved ${file}, of ${events.length} events`);
}

function recordFrom(tests) {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/histories-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const env = { ...process.env, METALFLOW_SAVE_HISTORIES: folder };
  const { status } = spawnSync(process.execPath, ['scripts/run.js', 'test', ...tests], {
    cwd: root,
    env,
    stdio: 'inherit',
  });
  if (status === 0) return folder;
  say('A test failed, so nothing is saved.');
  process.exit(1);
}

const options = { replace: { type: 'boolean' }, from: { type: 'string' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const folder = values.from ?? recordFrom(positionals.length ? positionals : TESTS);
const recorded = readHistories(folder).filter(({ events }) => events.length <= LONGEST_HISTORY);

if (values.replace) for (const { type } of recorded) rmSync(join(SAVED, type), { recursive: true, force: true });
mkdirSync(SAVED, { recursive: true });
const picked = [...pick(recorded, new Set(readHistories(SAVED).flatMap(({ steps }) => [...steps])))];
picked.forEach(save);
say(`${picked.length} of ${recorded.length} histories showed something new.`);
