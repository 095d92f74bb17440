import { MACHINES } from '../../domain/machine/machine.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { base64, CLUSTER_LABEL, credentialsFile } from './fixtures.js';
import { conditionOf, providerIdOf, stateOf, useCloud, USER_DATA } from './scenario.js';

const { m, scenario } = useCloud();
const LOST_REPLY = { drop: true, afterEffect: true };

describe('creating an instance', () => {
  test.concurrent('publishes it, and links its Node when that joins', async () => {
    const s = await scenario();
    const taints = [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }];
    const instance = await s.provision({ colour: 'red' }, { metadata: { labels: { rack: 'r1' } }, taints });
    expect(s.account.callsTo('RunInstances')).toMatchObject([{ UserData: USER_DATA, HostName: 'cloud-0' }]);
    expect(await s.get()).toMatchObject({
      metadata: {
        finalizers: ['machine.machine.openshift.io'],
        labels: {
          'machine.openshift.io/region': 'cn-hangzhou',
          'machine.openshift.io/zone': 'cn-hangzhou-a',
          'machine.openshift.io/instance-type': 'ecs.g6.large',
        },
        annotations: { 'machine.openshift.io/instance-state': 'Running' },
      },
      spec: { providerID: `alicloud://cn-hangzhou.${instance.id}` },
      status: {
        phase: 'Provisioned',
        addresses: [
          { type: 'InternalIP', address: instance.address },
          { type: 'InternalDNS', address: 'cloud-0' },
        ],
        providerStatus: { instanceState: 'Running', conditions: [{ type: 'MachineCreation', status: 'True' }] },
      },
    });
    await m.rests(MACHINES, s.key);

    await s.addNode({ providerID: providerIdOf(instance), taints: [{ key: 'own', effect: 'NoExecute' }] });
    expect((await s.reaches('Running')).status).toMatchObject({ phase: 'Running', nodeRef: { name: s.nodeName } });
    expect(await s.node()).toMatchObject({
      metadata: { labels: { rack: 'r1' } },
      spec: { taints: expect.arrayContaining([...taints, { key: 'own', effect: 'NoExecute' }]) },
    });
    const events = await s.events();
    expect(events.filter((event) => event.startsWith('Normal Create'))).toHaveLength(1);
    expect(events.filter((event) => event.startsWith('Warning'))).toEqual([
      expect.stringMatching(/IgnoredFields.*colour/),
    ]);
  });

  test.concurrent('links a Node by address only if it names no other instance', async () => {
    const s = await scenario({ nextAddress: () => '127.78.0.1' });
    await s.addNode({ name: 'elsewhere', address: '127.78.0.1', providerID: 'aws:///us-east-1a/i-0abc' });
    await s.provision();
    await s.addNode({ address: '127.78.0.1' });
    expect((await s.reaches('Running')).status.nodeRef.name).toBe(s.nodeName);
  });

  test.concurrent(
    'repeats the very same request after a lost reply, though the spec is edited and lists lag',
    async () => {
      const s = await scenario({ lagMs: Infinity });
      const run = () => s.patch({ spec: { providerSpec: { value: { instanceType: 'ecs.c7.large' } } } });
      s.account.disturb('RunInstances', { ...LOST_REPLY, run });
      s.account.disturb('RunInstances', { code: 'InternalError', status: 500 });
      await s.create();
      const { spec } = await s.reaches('InstanceNotListed');
      const [first, ...repeats] = s.account.callsTo('RunInstances');
      expect(repeats).toEqual([first, first]);
      expect(s.account.everCreated.map(providerIdOf)).toEqual([spec.providerID]);
      s.account.lagMs = 0;
      await s.reaches('Provisioned');
    },
  );

  test.concurrent(
    'finds the instance by its tags once ECS has forgotten the token, and creates none while blind',
    async () => {
      const s = await scenario({ tokenMs: 0 });
      s.account.disturb('RunInstances', { ...LOST_REPLY, run: () => (s.account.mayList = false) });
      await s.create();
      await s.reaches('EcsDenied');
      s.account.mayList = true;
      await s.reaches('Provisioned');
      expect(s.account.callsTo('RunInstances')).toHaveLength(1);
    },
  );

  test.concurrent('keeps its token when the user data changes under an unanswered request', async () => {
    const s = await scenario({ lagMs: Infinity });
    s.account.disturb('RunInstances', { ...LOST_REPLY, run: () => s.putSecret('boot', { userData: base64('new') }) });
    await s.create();
    await s.reaches('InstanceNotListed');
    s.account.lagMs = 0;
    await s.reaches('Provisioned');
    expect(s.account.everCreated).toHaveLength(1);
  });

  test.concurrent('waits out throttling for as long as ECS asks', async () => {
    const s = await scenario();
    s.account.disturb('RunInstances', { code: 'Throttling', status: 429, headers: { 'x-acs-retry-after': '90000' } });
    await s.create();
    expect((await s.reaches('EcsThrottled')).status.phase).toBe('Provisioning');
    await eventually(async () => {
      const { events } = await m.handle(MACHINES, s.key).fetchHistory();
      const timer = events.findLast((event) => event.timerStartedEventAttributes).timerStartedEventAttributes;
      expect(Number(timer.startToFireTimeout.seconds)).toBeGreaterThanOrEqual(90);
    });
    await s.nudge();
    await s.reaches('Provisioned');
  });

  test.concurrent('waits for its Secrets, naming their real namespace, and takes up a rotated key', async () => {
    const s = await scenario();
    await m.api.delete(SECRETS, { namespace: s.namespace, name: 'cloud' });
    await s.create({ userDataSecret: { name: 'later' } });
    await s.reaches('CredentialsMissing');
    await s.putSecret('cloud', { credentials: base64(credentialsFile({ ...s.account, accessKeySecret: 'stale' })) });
    expect(conditionOf(await s.reaches('EcsDenied'), 'InstanceExists')).toMatchObject({
      status: 'Unknown',
      reason: 'ErrorCheckingProvider',
    });
    await s.putSecret('cloud', { credentials: base64(credentialsFile(s.account)) });
    expect(stateOf(await s.reaches('UserDataMissing')).message).toContain(`${s.namespace}/later`);
    await s.putSecret('later', { userData: USER_DATA });
    await s.reaches('Provisioned');
  });

  test.concurrent('follows an edit while ECS has refused every request', async () => {
    const s = await scenario();
    const allow = s.account.disturb('RunInstances', { code: 'InvalidUser.PassRoleForbidden' }, Infinity);
    await s.create({ ramRoleName: 'admin' });
    await s.reaches('EcsDenied');
    await s.patch({ spec: { providerSpec: { value: { ramRoleName: 'worker' } } } });
    await eventually(() => expect(s.account.callsTo('RunInstances').at(-1).RamRoleName).toBe('worker'));
    allow();
    await s.reaches('Provisioned');
  });

  const DENIED = { code: 'InvalidUser.PassRoleForbidden' };
  const tokensOf = (s) => s.account.callsTo('RunInstances').map(({ ClientToken }) => ClientToken);

  test.concurrent(
    'takes a new token if a refusal has used up the old one, and keeps it after a lost reply',
    async () => {
      const s = await scenario({ lagMs: Infinity });
      const edit = (query) => {
        s.account.spendToken(query);
        return s.patch({ spec: { providerSpec: { value: { ramRoleName: 'worker' } } } });
      };
      s.account.disturb('RunInstances', { ...DENIED, run: edit });
      s.account.disturb('RunInstances', {});
      s.account.disturb('RunInstances', LOST_REPLY);
      const token = `metalflow-${(await s.create({ ramRoleName: 'admin' })).metadata.uid}`;
      const { spec } = await s.reaches('InstanceNotListed');
      expect(tokensOf(s)).toEqual([token, token, `${token}-1`, `${token}-1`]);
      expect(s.account.everCreated.map(providerIdOf)).toEqual([spec.providerID]);
      await s.abandon();
    },
  );

  test.concurrent('keeps its token if one request was refused, but another went unanswered', async () => {
    const s = await scenario({ lagMs: Infinity });
    s.account.disturb('RunInstances', DENIED);
    s.account.disturb('RunInstances', { ...LOST_REPLY, run: () => s.putSecret('boot', { userData: base64('new') }) });
    await s.create();
    await s.reaches('InstanceNotListed');
    expect([new Set(tokensOf(s)).size, s.account.everCreated.length]).toEqual([1, 1]);
    await s.abandon();
  });

  test.concurrent('keeps its token if ECS knows a use of it that the status does not', async () => {
    const s = await scenario();
    s.account.disturb('RunInstances', { code: 'IdempotentParameterMismatch', status: 400 });
    await s.create();
    await s.reaches('InstanceNotListed');
    expect(tokensOf(s)).toHaveLength(1);
    await s.abandon();
  });

  test.concurrent('takes neither a late listing nor a slow boot for a failure', async () => {
    const s = await scenario({ lagMs: Infinity, stateMs: Infinity });
    await s.create();
    await s.reaches('InstanceNotListed');
    await s.looksAgain(20);
    s.account.lagMs = 0;
    const booting = await s.reaches('InstanceStarting');
    expect(booting.status.providerStatus).toMatchObject({
      instanceId: s.account.instances[0].id,
      instanceState: 'Pending',
    });
    expect(booting.status.addresses).toBeUndefined();
    s.account.stateMs = 1;
    await s.reaches('Provisioned');
    expect((await s.events()).filter((event) => event.startsWith('Warning'))).toEqual([]);
  });

  test.concurrent('reports an unreadable address and still finishes the status', async () => {
    const s = await scenario();
    s.account.addInstance({ tags: s.olderTags, reply: { EipAddress: { IpAddress: '42.112.**.**' } } });
    await s.provision();
    expect((await s.get()).status.addresses).toHaveLength(2);
    await s.hasEvent(/^Warning UnreadableAddress.*42\.112/);
  });

  test.concurrent('waits for the cluster label before any cloud call', async () => {
    const s = await scenario();
    await s.create({}, {}, { labels: {} });
    await s.hasEvent(/^Warning FailedValidate.*cluster-api-cluster/);
    expect(s.account.calls).toEqual([]);
    await s.patch({ metadata: { labels: { [CLUSTER_LABEL]: 'edge' } } });
    await s.reaches('Provisioned');
  });
});

describe('a Machine fails', () => {
  test.concurrent.each([
    [{ imageId: '' }, 'imageId: is required', 0],
    [{ imageId: 'm-none' }, 'has no available image m-none', 0],
    [{ instanceType: 'huge' }, 'InvalidInstanceType.ValueNotSupported', 1],
  ])('on %j, with the cause in its status', async (provider, cause, sends) => {
    const s = await scenario();
    await s.create(provider);
    expect((await s.reaches('InvalidConfiguration')).status).toMatchObject({
      phase: 'Failed',
      errorReason: 'InvalidConfiguration',
      errorMessage: expect.stringContaining(cause),
      providerStatus: { conditions: [{ type: 'MachineCreation', status: 'False', reason: 'MachineCreationFailed' }] },
    });
    expect(s.account.callsTo('RunInstances')).toHaveLength(sends);
  });

  test.concurrent('after five tries without stock', async () => {
    const s = await scenario();
    s.account.disturb('RunInstances', { code: 'OperationDenied.NoStock' }, Infinity);
    await s.create();
    expect((await s.reaches('InsufficientResources')).status.phase).toBe('Failed');
    expect(s.account.callsTo('RunInstances')).toHaveLength(5);
  });

  test.concurrent('only once the outcome of every request is known', async () => {
    const s = await scenario();
    s.account.disturb('RunInstances', { drop: true });
    s.account.disturb('RunInstances', { code: 'InvalidImageId.NotFound', status: 404 });
    await s.create();
    expect((await s.reaches('InstanceNotListed')).status.phase).toBe('Provisioning');
    await s.endGrace();
    expect((await s.reaches('InvalidConfiguration')).status.phase).toBe('Failed');
  });

  test.concurrent('when ECS accepts the create and then drops the instance, and it gets no second one', async () => {
    const s = await scenario({ createsFail: true });
    await s.create();
    await s.reaches('InstanceNotListed');
    await s.endGrace();
    await s.reaches('InstanceMissing');
    await s.nudge();
    await m.rests(MACHINES, s.key);
    expect(s.account.callsTo('RunInstances')).toHaveLength(1);
  });

  test.concurrent('when its instance is gone, but not on two empty lists or a lost permission', async () => {
    const s = await scenario();
    const instance = await s.provision();
    await m.rests(MACHINES, s.key);
    const hide = { run: () => (s.account.lagMs = Infinity) };
    // A look at a missing instance makes four calls: by ID, two by tags, and a dry run.
    s.account.disturb('DescribeInstances', hide, 8);
    s.account.disturb('DescribeInstances', { run: () => (s.account.lagMs = 0) });
    await s.endGrace();
    await eventually(() => expect(s.account.faults.map(({ times }) => times)).toEqual([0, 0]));
    await m.rests(MACHINES, s.key);
    s.account.mayList = false;
    await s.nudge();
    await s.reaches('EcsDenied');
    await s.looksAgain(16);
    expect((await s.get()).status.phase).toBe('Provisioned');

    instance.pass('Released');
    s.account.mayList = true;
    const failed = await s.reaches('InstanceMissing');
    expect(failed.status).toMatchObject({
      phase: 'Failed',
      errorMessage: "Can't find created instance.",
      providerStatus: {
        instanceId: instance.id,
        instanceState: 'Unknown',
        conditions: [{ reason: 'MachineCreationFailed' }],
      },
    });
    expect([failed.status.addresses, failed.status.errorReason]).toEqual([undefined, undefined]);
    expect(conditionOf(failed, 'InstanceExists')).toMatchObject({
      status: 'False',
      reason: 'InstanceMissing',
      severity: 'Warning',
    });
  });
});

describe('afterwards', () => {
  test('no key and no user data is in any history, log, status or Event', async () => {
    const s = await scenario();
    s.account.disturb('RunInstances', { drop: true });
    s.account.disturb('RunInstances', { code: 'IncompleteSignature', status: 400 });
    await s.provision();
    await eventually(async () => expect(await m.everythingRecorded()).toContain('IncompleteSignature'));
    const recorded = [
      await m.everythingRecorded(),
      JSON.stringify(await m.api.list(MACHINES)),
      ...(await s.events()),
    ].join();
    const secrets = [USER_DATA.slice(0, 16), 'join-token', s.account.accessKeySecret, s.account.accessKeyId];
    expect(secrets.filter((secret) => recorded.includes(secret))).toEqual([]);
  });
});
