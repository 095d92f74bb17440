import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { installedProgram } from '../../adapters/programs/programs.js';
import { runProgram } from '../support/cli.js';
import { describeUnless } from '../support/lab.js';
import { parseWorkerArgs } from './worker-flags.js';

const cwd = fileURLToPath(new URL('../..', import.meta.url));
const compose = installedProgram('docker-compose');
const actionlint = installedProgram('actionlint');

describeUnless(compose ? undefined : 'It needs docker-compose.', 'docker-compose.yml', () => {
  let config;
  beforeAll(async () => {
    const { stdout, stderr } = await runProgram(compose, ['config', '--format=json'], { cwd });
    expect(stderr).toBe('');
    config = JSON.parse(stdout);
  });

  test('publishes its ports on loopback only', () => {
    const ports = Object.values(config.services).flatMap((service) => service.ports ?? []);
    expect(ports.map(({ host_ip, published }) => `${host_ip}:${published}`)).toEqual([
      '127.0.0.1:7233',
      '127.0.0.1:8233',
    ]);
  });

  test('keeps the database in a named volume', () => {
    expect(config.services.postgresql.volumes).toMatchObject([{ type: 'volume', source: 'database' }]);
  });

  test('checks the health of every service that keeps running', () => {
    const checked = Object.keys(config.services).filter((name) => config.services[name].healthcheck);
    expect(checked).toEqual(['postgresql', 'temporal', 'web-ui', 'worker']);
  });

  test('gives the worker only flags that it knows', () => {
    expect(parseWorkerArgs(config.services.worker.command)).toMatchObject({ healthPort: 8080 });
  });
});

test("Compose's Temporal keeps its cache of search attributes, which only tests may bypass", () => {
  const settings = parse(readFileSync(`${cwd}/deploy/compose/dynamic-config.yaml`, 'utf8'));
  expect(Object.keys(settings)).toEqual(['limit.maxIDLength']);
});

describeUnless(actionlint ? undefined : 'It needs actionlint.', 'the GitHub workflow', () => {
  test('passes actionlint', async () => {
    expect(await runProgram(actionlint, ['.github/workflows/ci.yml'], { cwd })).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
  });
});
