import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import * as workflows from '../../workflows/index.js';

const folder = fileURLToPath(new URL('histories', import.meta.url));
const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };
const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.json'));
const textOf = (file) => readFileSync(join(folder, file), 'utf8');
const saved = files.map((file) => ({ workflowId: file, history: JSON.parse(textOf(file)) }));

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

test('replay notices a run that took another step', async () => {
  const file = files.find((name) => textOf(name).includes('"claimHosts"'));
  const history = JSON.parse(textOf(file).replace('"claimHosts"', '"anotherStep"'));
  expect(await failuresOf([{ workflowId: file, history }])).toEqual([expect.stringContaining('anotherStep')]);
});

test('no history names a folder of the machine that recorded it', () => {
  const decoded = (text) => text.replace(/"data":"([^"]+)"/g, (_, data) => atob(data));
  expect(
    files.filter((file) => /file:\/\/|node_modules|\/dist\/|\/tmp\/metalflow-/.test(decoded(textOf(file)))),
  ).toEqual([]);
});
