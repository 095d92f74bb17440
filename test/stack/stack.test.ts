import { Client, Connection } from '@temporalio/client';
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { get } from 'node:https';
import { promisify } from 'node:util';
import { findProgram } from '../../adapters/programs/programs.js';
import { type Stack, startStack } from '../../client/stack/stack.js';

let stack: Stack;
beforeAll(async () => void (stack = await startStack()));
afterAll(() => stack?.stop());

async function kubectl(...args: string[]) {
  const program = await findProgram('kubectl', { preferPinned: true });
  const flags = [`--kubeconfig=${stack.kubeconfig}`, `--cache-dir=${stack.folder}/kubectl`];
  return (await promisify(execFile)(program, [...flags, ...args])).stdout;
}

async function withTemporal<T>(use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address: stack.temporalAddress, connectTimeout: 60_000 });
  return use(new Client({ connection })).finally(() => connection.close());
}

test('the API server turns away a caller with no credential, and only the user can read the credential', async () => {
  const status = await new Promise((resolve, reject) => {
    get(`${stack.api.url}/api`, { ca: stack.api.ca }, (answer) => resolve(answer.resume().statusCode)).on(
      'error',
      reject,
    );
  });
  expect(status).toBe(401);
  expect(statSync(stack.kubeconfig).mode & 0o777).toBe(0o600);
  expect(statSync(stack.folder).mode & 0o777).toBe(0o700);
  expect(statSync(`${stack.folder}/etcd-client:0`).isSocket()).toBe(true);
});

test('RBAC is enforced', async () => {
  await expect(kubectl('get', 'secrets', '--as=nobody')).rejects.toThrow(/Forbidden/);
});

test('the Job controller creates pods', async () => {
  await kubectl('create', 'job', 'hello', '--image=none');
  await kubectl('wait', 'job/hello', '--for=jsonpath={.status.active}=1', '--timeout=120s');
  expect(await kubectl('get', 'pods', '-o', 'name')).toMatch(/^pod\/hello-/);
});

test('Temporal restarts with or without its database', async () => {
  await withTemporal((client) => client.workflow.start('waiting', { taskQueue: 'nobody', workflowId: 'kept' }));
  const describe = () => withTemporal((client) => client.workflow.getHandle('kept').describe());
  await stack.restartTemporal({ keepDatabase: true });
  expect((await describe()).status.name).toBe('RUNNING');
  await stack.restartTemporal({ keepDatabase: false });
  await expect(describe()).rejects.toThrow(/not found/);
});
