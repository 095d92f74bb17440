import { MACHINES } from '../../domain/machine/machine.js';
import { EVENTS, NODES, SECRETS } from '../../domain/resource/builtin.js';
import { startEcs } from '../support/ecs/server.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { base64, credentialsFile, machineManifest } from './fixtures.js';

export const USER_DATA = base64('#!/bin/sh\necho join-token-0f3a\n');
export const LONG_AGO = '2020-01-01T00:00:00Z';

// No grace period or deadline runs out by itself: a test that wants one over moves its start back.
const TIMINGS = 'poll=200ms,absence=100ms,drain=300ms,slowRetry=400ms,grace=1h,stopDeadline=1h,recheck=365d';

/** An installation whose worker sends every ECS call to the stand-in. */
export function useCloud({ flags = [], ...options } = {}) {
  let ecs;
  const m = useInstallation(async () => {
    ecs = await startEcs();
    return {
      worker: ['--ecs-endpoint', ecs.url, ...flags],
      workerEnv: { METALFLOW_MACHINE_TIMINGS: TIMINGS },
      ...options,
    };
  });
  afterAll(() => ecs?.stop());
  return { m, ecsUrl: () => ecs.url, scenario: (settings = {}) => new Scenario(m, ecs.openAccount(settings)).open() };
}

/** One Machine, with a namespace and a cloud account of its own. */
export class Scenario {
  constructor(
    public m,
    public account,
    public name = 'cloud-0',
  ) {}

  /** Options for `eventually`. */
  patience = {};

  async open() {
    this.namespace = await this.m.newNamespace();
    await this.putSecret('cloud', { credentials: base64(credentialsFile(this.account)) });
    await this.putSecret('boot', { userData: USER_DATA });
    return this;
  }

  get key() {
    return { namespace: this.namespace, name: this.name };
  }

  /** The tags of an instance that OpenShift's own controller made for this Machine. */
  get olderTags() {
    return { 'kubernetes.io/cluster/edge': 'owned', Name: this.name };
  }

  putSecret(name, data) {
    return this.m.api.apply(SECRETS, { metadata: { namespace: this.namespace, name }, data });
  }

  create(provider = {}, spec = {}, metadata = {}) {
    const manifest = machineManifest(
      { ...this.key, ...metadata },
      { userDataSecret: { name: 'boot' }, ...provider },
      spec,
    );
    return this.m.api.create(MACHINES, manifest);
  }

  /** Creates the Machine, waits until it has converged, and gives its instance. */
  async provision(provider = {}, spec = {}, metadata = {}) {
    await this.create(provider, spec, metadata);
    const { status } = await this.reaches('Provisioned');
    return this.account.instances.find(({ id }) => id === status.providerStatus.instanceId);
  }

  get() {
    return this.m.api.get(MACHINES, this.key);
  }

  patch(patch) {
    return this.m.api.patch(MACHINES, this.key, patch);
  }

  patchOwnStatus(metalflow) {
    return this.m.api.patch(MACHINES, this.key, { status: { providerStatus: { metalflow } } }, 'status');
  }

  nudge() {
    return this.patch({ metadata: { annotations: { nudge: String((this.nudges = (this.nudges ?? 0) + 1)) } } });
  }

  async endGrace() {
    await this.patchOwnStatus({ launch: { sentAt: LONG_AGO } });
    await this.nudge();
  }

  delete() {
    return this.m.api.delete(MACHINES, this.key);
  }

  /** For a test that leaves its Machine waiting, which would look at ECS five times a second until the file ends. */
  async abandon() {
    await this.delete();
    await this.patch({ metadata: { finalizers: null } });
  }

  isGone() {
    return eventually(async () => {
      const machine = await this.get();
      if (machine) throw new Error(`Still there: ${JSON.stringify(machine.status)}`);
    }, this.patience);
  }

  /** Waits until the Machine's present spec has this reason code, and gives the Machine. */
  reaches(reason) {
    return eventually(async () => {
      const machine = await this.get();
      const state = machine.status?.providerStatus?.metalflow?.state;
      if (state?.reason === reason && state.generation === machine.metadata.generation) return machine;
      throw new Error(`Not ${reason}: ${JSON.stringify(machine.status)}`);
    }, this.patience);
  }

  /** Waits until the worker has listed instances this many more times. */
  async looksAgain(times = 12) {
    const wanted = this.account.callsTo('DescribeInstances').length + times;
    await eventually(() => expect(this.account.callsTo('DescribeInstances').length).toBeGreaterThanOrEqual(wanted));
  }

  async events() {
    const events = await this.m.api.list(EVENTS, { namespace: this.namespace });
    return events.map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
  }

  hasEvent(pattern) {
    return eventually(async () => expect(await this.events()).toContainEqual(expect.stringMatching(pattern)));
  }

  get nodeName() {
    return `${this.namespace}-node`;
  }

  /** Registers a Node, as the instance's kubelet would. */
  addNode({ providerID = undefined, address = undefined, name = this.nodeName, ...spec }) {
    const status = { addresses: address && [{ type: 'InternalIP', address }] };
    return this.m.api.create(NODES, { metadata: { name }, spec: { providerID, ...spec }, status });
  }

  node() {
    return this.m.api.get(NODES, { name: this.nodeName });
  }

  /** A Machine in the phase Running. Gives its instance. */
  async join(spec = {}, metadata = {}) {
    const instance = await this.provision({}, spec, metadata);
    await this.addNode({ providerID: providerIdOf(instance) });
    await this.reaches('Running');
    return instance;
  }
}

export const providerIdOf = (instance) => `alicloud://${instance.regionId}.${instance.id}`;
export const conditionOf = (machine, type) => machine.status.conditions.find((condition) => condition.type === type);
export const stateOf = (machine) => machine.status.providerStatus.metalflow.state;
