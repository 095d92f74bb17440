import { Allocator } from '../../domain/ipam/allocator.js';
import { allocateHosts } from '../../domain/vino/addresses.js';
import { builderRun, isUpToDate, podsByHost } from '../../domain/vino/builders.js';
import { CLAIM_ANNOTATION, isBuiltBy, withBuilderRun, withVms } from '../../domain/vino/host-claim.js';
import { membershipOf } from '../../domain/vino/membership.js';
import { BUILDER_ANNOTATION, ownerLabels } from '../../domain/vino/names.js';
import { combine } from '../../domain/vino/outcome.js';
import { planVino, stepsIn } from '../../domain/vino/plan.js';
import { withVinoState } from '../../domain/vino/status.js';
import { findSurplus } from '../../domain/vino/surplus.js';
import { nodeSet, validVino } from '../support/vino/specs.js';

const NOW = new Date('2030-01-01T00:00:00Z');
const byName = (...objects) => new Map(objects.map((object) => [object.metadata.name, object]));
const pod = (nodeName, metadata = {}, status = {}) => ({
  metadata: { uid: 'u', creationTimestamp: NOW.toISOString(), ...metadata },
  spec: { nodeName },
  status,
});

describe('builders', () => {
  test('a pod that is unscheduled, terminating or ended makes no host, and two pods make one', () => {
    const pods = [
      pod(undefined),
      pod('a', { deletionTimestamp: 'x' }),
      pod('b', {}, { phase: 'Failed' }),
      pod('c'),
      pod('c'),
    ];
    expect([...podsByHost(pods).keys()]).toEqual(['c']);
  });

  test('a pod of the previous rollout is not current, unless that rollout has been restored', () => {
    const older = pod('a', { labels: { 'pod-template-generation': '1', 'controller-revision-hash': 'A' } });
    const daemonSet = (observedGeneration) => ({
      metadata: { generation: 3, annotations: { 'deprecated.daemonset.template.generation': '3' } },
      status: { observedGeneration },
    });
    const revisions = (...hashes) =>
      hashes.map((hash, revision) => ({ revision, metadata: { labels: { 'controller-revision-hash': hash } } }));
    expect(isUpToDate(older, daemonSet(3), revisions('A', 'B'))).toBe(false);
    expect(isUpToDate(older, daemonSet(2), revisions('A'))).toBe(false);
    expect(isUpToDate(older, daemonSet(3), revisions('B', 'A'))).toBe(true);
  });

  test('an added VM is built by the next start of the builder container, and by no other container', () => {
    const run = (builder, sushy) => {
      const containerStatuses = Object.entries({ 'vino-builder': builder, sushy }).map(([name, restartCount]) => ({
        name,
        restartCount,
        state: { running: {} },
      }));
      return builderRun(pod('a', {}, { containerStatuses }));
    };
    const first = withVms({ vino: 'v' }, ['old']);
    const written = withVms(first, ['old', 'new']);
    const noted = withBuilderRun(written, run(0, 0));
    expect([isBuiltBy(first, 'old', run(0, 0)), isBuiltBy(written, 'new', run(1, 0))]).toEqual([true, false]);
    expect([run(0, 0), run(0, 1), run(1, 0)].map((now) => isBuiltBy(noted, 'new', now))).toEqual([false, false, true]);
    expect(withBuilderRun(written, undefined).unbuilt).toBeUndefined();
  });

  test('a new host waits a few seconds for the pods of the others, and no longer', () => {
    const cluster = { nodes: ['a', 'b'].map((name) => ({ metadata: { name } })), pods: podsByHost([pod('b')]) };
    const gatherMs = (seconds) => membershipOf(validVino(), cluster, new Date(NOW.getTime() + seconds * 1000)).gatherMs;
    expect([gatherMs(1), gatherMs(11)]).toEqual([9000, 0]);
  });
});

describe('what is surplus', () => {
  const twoInterfaces = ['eth0', 'eth1'].map((name) => ({ name, network: 'lan' }));
  const before = validVino({ nodes: [nodeSet({ networkInterfaces: twoInterfaces })] });
  const bmh = (name, labels = ownerLabels(before), spec = {}) => ({ metadata: { name, labels }, spec });
  const OURS = 'default-lab-a-worker-0';

  function surplus(vino, ...hosts) {
    const allocator = new Allocator([], '');
    allocateHosts(allocator, before, ['a']);
    const members = new Set(vino ? ['a'] : []);
    const facts = { name: before, vino, bareMetalHosts: byName(...hosts), secrets: new Map() };
    return findSurplus(facts, allocator, { claims: new Map(), members, settled: members });
  }

  test("is never another Vino's host, a stranger's, or one that merely carries our labels", () => {
    const others = [
      bmh('default-lab-x-worker-0', ownerLabels({ namespace: 'default', name: 'lab-x' })),
      bmh('default-lab-rack-7', {}),
      bmh('copied'),
    ];
    expect(surplus(undefined, bmh(OURS, {}), ...others).hosts.map(({ metadata }) => metadata.name)).toEqual([OURS]);
  });

  test.each(['consumerRef', 'image', 'customDeploy'])('is never a host with %s, nor its addresses', (field) => {
    expect(surplus(undefined, bmh(OURS, undefined, { [field]: {} }))).toMatchObject({
      hosts: [],
      entries: [],
      isEmpty: false,
    });
  });

  test("includes a dropped interface's address only while its VM is not in use", () => {
    const released = (spec) =>
      surplus(validVino(), bmh(OURS, undefined, spec)).entries.map(({ allocatedTo }) => allocatedTo);
    expect([released({}), released({ image: {} })]).toEqual([[`${OURS}/lan/eth1`], []]);
  });

  test('of a Vino that ViNO made and that is already being deleted is first marked, then removed', () => {
    const allocator = new Allocator([], '');
    allocateHosts(allocator, before, ['a']);
    const pools = allocator.changedPools().map(({ metadata, spec }) => ({ metadata: { name: metadata.name }, spec }));
    const annotations = { [BUILDER_ANNOTATION]: 'domains: [{name: worker-0}]' };
    const nodes = byName({ metadata: { name: 'a', annotations } });
    const facts = {
      name: before,
      nodes,
      pods: podsByHost([pod('a')]),
      pools,
      bareMetalHosts: byName(bmh(OURS, {})),
      secrets: new Map(),
    };
    expect(stepsIn(planVino(facts))).toEqual(['claimNodes']);

    annotations[CLAIM_ANNOTATION] = JSON.stringify({ vino: 'default/lab', vms: ['worker-0'] });
    const adopted = new Allocator(pools, '');
    planVino(facts).allocation(adopted);
    expect(adopted.holdingsOf('default/lab')).toHaveLength(4);
    expect(stepsIn(planVino({ ...facts, pools: adopted.changedPools() }))).toEqual(['deleteSurplusHosts']);
  });
});

describe('the status', () => {
  test('of a new generation starts again from Progressing', () => {
    const conditions = ['Ready', 'BMHReady'].map((type) => ({
      type,
      status: 'True',
      reason: 'R',
      message: '',
      observedGeneration: 1,
    }));
    const state = { phase: 'Reconciling', reason: 'Progressing', message: 'Reconciliation progressing' };
    expect(withVinoState({ conditions }, state, undefined, 2, NOW).conditions).toMatchObject([
      { type: 'Ready', status: 'False', reason: 'Progressing', observedGeneration: 2 },
      { type: 'Reconciling' },
    ]);
  });

  test("puts the worst first, and one host's stall does not cancel the timer of another", () => {
    const waits = ['a', 'b'].map((host) => ({ remedy: 'wait', reason: 'W', message: 'waits', host, recheckMs: 5 }));
    expect(combine([...waits, { remedy: 'stall', reason: 'S', message: 'broken', host: 'c' }])).toEqual({
      remedy: 'wait',
      reason: 'S',
      message: 'c: broken\na, b: waits',
      recheckMs: 5,
    });
  });
});
