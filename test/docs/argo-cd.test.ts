import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { installedProgram } from '../../adapters/programs/programs.js';
import { definitionOf } from '../../domain/kinds.js';
import { withState } from '../../domain/resource/status.js';
import { withVinoState } from '../../domain/vino/status.js';
import { runProgram } from '../support/cli.js';
import { describeUnless } from '../support/lab.js';

const lua = installedProgram('lua');
const page = readFileSync(new URL('../../docs/reference/provisioning.md', import.meta.url), 'utf8');
const { data } = parse(/### Argo CD[^]*?```yaml\n([^]*?)```/.exec(page)[1]);

function toLua(value) {
  if (typeof value !== 'object') return JSON.stringify(value) ?? 'nil';
  const entries = Object.entries(value).map(([key, item]) => (Array.isArray(value) ? '' : `${key} = `) + toLua(item));
  return `{${entries.join(', ')}}`;
}

/** Runs the kind's check with nothing but `obj` and the iterators, since Argo CD withholds most of Lua's library. */
async function healthOf(kind, status, generation = 1) {
  const group = definitionOf(kind).type.apiVersion.split('/')[0];
  const input = `
    local check = assert(loadstring([==[${data[`resource.customizations.health.${group}_${kind}`]}]==]))
    local health = setfenv(check, { obj = ${toLua({ metadata: { generation }, status })}, ipairs = ipairs })()
    io.write(health.status, ': ', health.message)`;
  const { stdout, stderr } = await runProgram(lua, ['-'], { input });
  return stdout + stderr;
}

const plainStatus = (state) => withState({}, state, 1, new Date());
const vinoStatus = (state) => withVinoState({}, state, undefined, 1, new Date());

describeUnless(lua ? undefined : 'It needs Lua 5.1.', "the manual's health check for Argo CD", () => {
  test.each([
    ['Provisioning', plainStatus, 'Ready', 'Provisioned', 'Healthy: why'],
    ['Provisioning', plainStatus, 'Reconciling', 'Installing', 'Progressing: why'],
    ['Provisioning', plainStatus, 'Stalled', 'InvalidSpec', 'Degraded: why'],
    ['Provisioning', plainStatus, 'Stalled', 'Suspended', 'Suspended: why'],
    ['Software', plainStatus, 'Reconciling', 'Suspended', 'Suspended: why'],
    ['Vino', vinoStatus, 'Ready', 'ReconciliationSucceeded', 'Healthy: Reconciliation succeeded'],
    ['Vino', vinoStatus, 'Stalled', 'HostTaken', 'Degraded: why'],
  ])('follows the status of a %s (%#)', async (kind, statusOf, phase, reason, health) => {
    expect(await healthOf(kind, statusOf({ phase, reason, message: 'why' }))).toBe(health);
  });

  test('waits while there is no status, or only that of an earlier spec', async () => {
    const ready = plainStatus({ phase: 'Ready', reason: 'Provisioned', message: 'why' });
    for (const status of [undefined, { observedGeneration: -1 }, ready])
      expect(await healthOf('Provisioning', status, 2)).toMatch(/^Progressing: Waiting/);
  });
});
