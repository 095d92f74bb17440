import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import * as workflows from '../../workflows/index.js';

const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };

function historiesIn(name) {
  const folder = fileURLToPath(new URL(name, import.meta.url));
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.json'));
  return files.map((file) => {
    const text = readFileSync(join(folder, file), 'utf8');
    return { workflowId: file, text, history: JSON.parse(text) };
  });
}
const saved = historiesIn('histories');
const handedOver = historiesIn('handed-over');

beforeAll(() => {
  const logging = { filter: { core: 'ERROR', other: 'ERROR' } };
  Runtime.install({ logger: new DefaultLogger('ERROR', () => undefined), telemetryOptions: { logging } });
});

async function failuresOf(histories) {
  const failures = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  return failures;
}

// docs/guides/change-a-workflow.md says what to do when one of these fails.
test('every workflow type has a saved history, and every saved history a workflow type', () => {
  const types = saved.map(({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name);
  expect([...new Set(types)].sort()).toEqual(Object.keys(workflows).sort());
});

test('the present workflows can take over every saved run', async () => {
  expect(await failuresOf(saved)).toEqual([]);
});

test.each(handedOver.map((run) => [run.workflowId, run]))(
  'the released run %s is refused at its first step',
  async (_, run) => {
    const { events } = run.history;
    const firstStep = events.findIndex(({ eventType }) => /MARKER_RECORDED/.test(eventType));
    const history = { events: events.slice(0, firstStep + 1) };
    expect(await failuresOf([run, { ...run, history }])).toEqual([
      expect.stringMatching(/Nondeterminism/),
      expect.stringMatching(/Nondeterminism/),
    ]);
  },
);

test('replay notices a run that took another step', async () => {
  const { workflowId, text } = saved.find((run) => run.text.includes('"claimHosts"'));
  const history = JSON.parse(text.replace('"claimHosts"', '"anotherStep"'));
  expect(await failuresOf([{ workflowId, history }])).toEqual([expect.stringContaining('anotherStep')]);
});

test('no history names a folder of the machine that recorded it', () => {
  const decoded = (text) => text.replace(/"data":"([^"]+)"/g, (_, data) => atob(data));
  const telling = [...saved, ...handedOver].filter(({ text }) =>
    /file:\/\/|node_modules|\/dist\/|\/tmp\/metalflow-/.test(decoded(text)),
  );
  expect(telling.map(({ workflowId }) => workflowId)).toEqual([]);
});
