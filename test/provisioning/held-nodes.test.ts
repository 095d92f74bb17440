import { firstObstacle, newsOf, NO_NEWS, withNews } from '../../domain/provisioning/outcome.js';
import { claimedRecord } from '../../domain/provisioning/hosts/records.js';
import { specDigest } from '../../domain/kubeadm/status/settled.js';
import { PROVISIONING_FINALIZER } from '../../domain/provisioning/cluster.js';
import { stepOf } from '../../domain/provisioning/plan-types.js';
import { provisioning } from '../support/provisioning.js';
import { planIn } from './world.js';

const kubeadm = { version: '1.34.3' };
const [cp, w, fresh] = [1, 2, 3].map((number) => ({ address: `192.0.2.${number}` }));
const absent = { mac: '00:00:5e:00:53:af' };
const actionsOf = ({ steps }) => steps.map(({ action }) => action);
const namesOf = (nodes) => nodes.map(({ name }) => name);

/** The plan for an edit of a Ready cluster of `cp` and `w`. */
async function planEdit(edit, installer = { kubeadm }) {
  const spec = { masters: { cp }, workers: { w }, ...installer };
  const { cluster } = await planIn({}, spec);
  const records = cluster.nodes.map((node) => claimedRecord(undefined, cluster, node));
  const nodes = cluster.nodes.map((node) => ({ ...node, state: 'Ready', installed: {} }));
  const status = { cluster: cluster.name, installer: cluster.installer, nodes };
  return planIn({ records }, { ...spec, ...edit }, { status });
}

describe('while a new node has no host', () => {
  test('kubeadm serves the held nodes, is told to remove none, and no other new host is claimed', async () => {
    const plan = await planEdit({ workers: { fresh, absent } });
    expect(plan).toMatchObject({ obstacle: { reason: 'HostNotFound' }, cluster: { awaitsHosts: true } });
    expect([namesOf(plan.cluster.nodes), namesOf(plan.cluster.leaving)]).toEqual([['cp'], ['w']]);
    expect(actionsOf(plan)).toContain('runInstaller');
    expect(actionsOf(plan)).not.toContain('claimHosts');
  });

  test('KUD, which works on all nodes at once, does not run', async () => {
    expect(await planEdit({ workers: { w, absent } }, {})).toMatchObject({ steps: [], obstacle: { remedy: 'wait' } });
  });

  test("the status names the host, unless the installer has stalled, and the installer's retry keeps its pace", () => {
    const missing = { remedy: 'wait', reason: 'HostNotFound' };
    expect(firstObstacle(missing, { remedy: 'stall', reason: 'Broken' }).reason).toBe('Broken');
    expect(firstObstacle(missing, { remedy: 'retry' })).toEqual({ ...missing, recheckMs: 60_000 });
  });
});

describe('under an invalid edit', () => {
  const invalid = { workers: { fresh }, kubeadm: { version: 'newest' } };

  test('the nodes of the status get their upkeep, and none is added or dropped', async () => {
    const plan = await planEdit(invalid);
    expect(plan.cluster).toMatchObject({ refusal: { reason: 'InvalidSpec' }, leaving: [] });
    expect([namesOf(plan.cluster.nodes), actionsOf(plan)]).toEqual([['cp', 'w'], ['runInstaller']]);
  });

  test.each([
    ['suspended', { suspend: true }],
    ['without valid SSH settings', { ssh: { bastion: { adress: 'jump.example' } } }],
  ])('no host is dialled if the cluster is also %s', async (_, edit) => {
    const plan = await planEdit({ ...invalid, ...edit });
    expect([plan.cluster, plan.steps, plan.obstacle.reason]).toEqual([undefined, [], 'InvalidSpec']);
  });
});

test.each(['restore', 'retry', 'reprovision'])('an open %s request unsettles a Ready cluster', async (request) => {
  const spec = { masters: { cp }, kubeadm };
  const { cluster } = await planIn({}, spec);
  const status = {
    cluster: 'edge',
    installer: 'kubeadm',
    nodes: cluster.nodes.map((node) => ({ ...node, state: 'Ready', installed: {} })),
    kubeadm: { digest: specDigest(provisioning({ namespace: 'default', name: 'edge' }, spec), cluster) },
    nextCheckAt: '2100-01-01T00:00:00Z',
  };
  async function isSettledWith(annotations) {
    const metadata = { annotations, finalizers: [PROVISIONING_FINALIZER] };
    return stepOf(await planIn({}, spec, { status, metadata }), 'runInstaller').isSettled;
  }
  expect([await isSettledWith({}), await isSettledWith({ [`bpa.akraino.org/${request}`]: 'now' })]).toEqual([
    true,
    false,
  ]);
});

test("each node's row follows the installer's look, and stays as it is without one", () => {
  const states = { died: 'Ready', back: 'NotReady', joined: 'Installing', unseen: 'Installing', gone: 'Unavailable' };
  const nodes = Object.entries(states).map(([record, state]) => ({ record, state }));
  const down = [{ record: 'died', message: 'No answer.' }];
  const outcome = { ...NO_NEWS, ready: ['back', 'joined', 'gone'], down, obstacle: { remedy: 'retry' } };
  expect(withNews(nodes, newsOf({ nodes }, outcome)).map(({ state, message }) => [state, message])).toEqual([
    ['NotReady', 'No answer.'],
    ['Ready', undefined],
    ['Ready', undefined],
    ['Installing', undefined],
    ['Unavailable', undefined],
  ]);
});
