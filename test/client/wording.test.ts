import { PassThrough } from 'node:stream';
import { jest } from '@jest/globals';
import { z } from 'zod';
import { describeProgress } from '../../adapters/os/debian/apt-output.js';
import { summaryOf } from '../../client/cli/plan-summary.js';
import { liveDisplay } from '../../client/cli/progress.js';
import { newLines } from '../../client/cluster/kubeadm-logs.js';
import { settingChanges } from '../../domain/features/changes.js';
import { liveRow } from '../../domain/kubeadm/status/node-rows.js';
import { checkSchema } from '../../domain/resource/validation.js';
import { World } from '../kubeadm/world.js';
import { runCli } from '../support/cli.js';

test('a plan gives each changed setting, old and new, with what it restarts', () => {
  const settings = (kubeadm) => new World([], kubeadm).settings;
  const scheduler = { extraArgs: [{ name: 'v', value: '2' }] };
  const before = settings({ config: { KubeletConfiguration: { maxPods: 50 } } });
  const after = settings({ config: { KubeletConfiguration: { maxPods: 60 }, ClusterConfiguration: { scheduler } } });
  expect(settingChanges(before, after, [{ name: 'cp-1', controlPlane: true }])).toEqual([
    { setting: 'KubeletConfiguration.maxPods', from: 50, to: 60, restarts: ['each kubelet'] },
    { setting: 'ClusterConfiguration.scheduler.extraArgs', to: scheduler.extraArgs, restarts: ['kube-scheduler'] },
  ]);
});

test("a plan's summary counts alike clusters together", () => {
  const changes = [{ setting: 'version', from: '1.34.2', to: '1.34.3', restarts: [] }];
  const sites = Array.from({ length: 298 }, (_, index) => ({ name: `s${index}`, steps: ['Upgrade'], changes }));
  const unfit = { name: 'old', steps: [], obstacle: { reason: 'HostUnfit', needsAPerson: true } };
  const held = { name: 'late', steps: [], changes, held: { reason: 'WaitingForWave' } };
  expect(summaryOf([unfit, held, ...sites, { name: 'a-secret' }, { name: 'done', steps: [] }]).split('\n')).toEqual([
    '',
    'Summary of 301 clusters:',
    '  298 would change version: "1.34.2" -> "1.34.3": s0, s1, s2 and 295 more',
    '  1 would stall (HostUnfit): old',
    '  1 would hold version: "1.34.2" -> "1.34.3" (WaitingForWave): late',
    '  1 would stay as they are: done',
  ]);
});

test.each([
  [{ stepNodes: ['w'] }, 'Draining', 'Draining'],
  [{ stepNodes: ['other'] }, 'Upgrading', 'Ready'],
  [{ members: [{ record: 'r', cordoned: true }] }, 'NodesNotReady', 'Cordoned'],
])('with %j under %s, a node that was Ready is %s', (kubeadm, reason, state) => {
  expect(liveRow({ name: 'w', record: 'r', state: 'Ready' }, kubeadm, { reason }).state).toBe(state);
});

test.each([
  ['Get:12 http://deb.example.com/debian bookworm/main amd64 jq amd64 1.6-2.1 [64.9 kB]', 'Downloading.'],
  ['Unpacking libjq1:amd64 (1.6-2.1) ...', 'Unpacking libjq1.'],
  ['(Reading database ... 55%', 'apt is at work.'],
])("apt's line %j is shown as %j", (line, shown) => {
  expect(describeProgress(line)).toBe(shown);
});

test.each([
  ['abc', 'bcde', 'de'],
  ['abc', 'abc', ''],
  ['aa', 'aab', 'b'],
  ['abc', 'xy', 'xy'],
])('a log that read %s and now reads %s has gained %j', (before, now, news) => {
  expect(newLines([...before], [...now]).join('')).toBe(news);
});

test('a limit is given in plain words', () => {
  const schema = z.object({ list: z.array(z.int()).max(1), name: z.string().min(2), port: z.int().max(9) });
  expect(checkSchema(schema, { list: [1, 2], name: 'a', port: 10 }).issues.map(({ message }) => message)).toEqual([
    'must have at most 1 item',
    'must have at least 2 characters',
    'must be at most 9',
  ]);
});

test('backup -o json says that it names a file', async () => {
  expect((await runCli(['backup', 'edge', '-o', 'json'])).stderr).toContain('-o names a file, not a format');
});

test('progress shows each node, the time in the present step and the time in all', () => {
  jest.useFakeTimers();
  let frame = '';
  const terminal = Object.assign(new PassThrough(), { columns: 200, write: (text) => (frame = text) });
  const display = liveDisplay(terminal);
  const nodes = [{ name: 'w-1', state: 'Upgrading', version: '1.33.4' }];
  const show = (message, seconds) => {
    display.show([{ kind: 'Provisioning', name: 'edge', phase: 'Reconciling', reason: 'Upgrading', message, nodes }]);
    jest.advanceTimersByTime(seconds * 1000);
  };
  show('Step 1 of 2', 70);
  show('Step 2 of 2', 5);
  const last = frame;
  display.end([]);
  jest.useRealTimers();
  expect(last).toMatch(/Upgrading, for 5 s\s+Step 2 of 2\s+w-1: Upgrading, 1\.33\.4[^]*1 min 15 s in all/);
});
