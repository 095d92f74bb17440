import { conditionOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';

/** The exit status of `metalflow diff`, and its lines in columns. */
export async function diffOf({ m, name }) {
  const { code, stdout, stderr } = await m.cli(['diff', name.name]);
  const lines = stdout.split('\n').filter((line) => line.includes(' -> '));
  return { code, stderr, rows: lines.map((line) => line.trim().split(/ {2,}/)) };
}

export function untilDriftedIs(cluster, status) {
  const check = async () => expect(conditionOf(await cluster.read(), 'Drifted')).toMatchObject({ status });
  return eventually(check, { timeoutMs: 120_000, intervalMs: 1000 });
}

export async function expectNoDrift(cluster) {
  expect(await diffOf(cluster)).toEqual({ code: 0, rows: [], stderr: expect.any(String) });
  await untilDriftedIs(cluster, 'False');
}
