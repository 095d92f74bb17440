import { fileURLToPath } from 'node:url';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { loadKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { connectTemporal } from '../../adapters/temporal/connection.js';
import { readInstallation, ResourceWorkflows } from '../../adapters/temporal/resource-workflows.js';
import { crdsFor } from '../../domain/kinds.js';
import { LEASES, NAMESPACES } from '../../domain/resource/builtin.js';
import { LEADER_LEASE } from '../../domain/resource/installation.js';
import { stateOf } from '../../domain/resource/status.js';
import { installedProgram } from '../../adapters/programs/programs.js';
import { startStack } from '../../client/stack/stack.js';
import { chartKubeconfig } from './chart.js';
import { runCli, runProgram } from './cli.js';
import { eventually } from './eventually.js';
import { borrowStack } from './shared-servers.js';
import { TestWorker } from './worker.js';

// Temporal's PENDING_ACTIVITY_STATE_STARTED.
const STARTED = 2;

/** Metalflow as users run it: real servers, worker processes and the command line. */
export class Installation {
  workers = [];
  namespaces = 0;

  /** `worker` is the first worker's flags, or false for none. The other options go to `startStack`. */
  async start({ worker = [], workerEnv = {}, ...stackOptions } = {}) {
    // The other suites kill API servers.
    const mayBorrow =
      ['', 'named', 'slow', 'cluster'].includes(process.env.METALFLOW_TEST_SUITE) &&
      Object.keys(stackOptions).length === 0;
    this.stack = await (mayBorrow
      ? borrowStack()
      : startStack({ crds: crdsFor({ machine: true, metal3: true }), ...stackOptions }));
    this.env = { KUBECONFIG: this.stack.kubeconfig, TEMPORAL_ADDRESS: this.stack.temporalAddress };
    await this.connect(this.stack.kubeconfig, this.stack.temporalAddress);
    if (worker) this.worker = await this.startWorker(worker, workerEnv);
    return this;
  }

  async stop() {
    await Promise.all(this.workers.map((worker) => worker.kill()));
    await this.disconnect();
    await this.stack?.stop();
  }

  async connect(kubeconfig, address) {
    this.api = new KubeApi(loadKubeconfig({ kubeconfig }));
    this.temporal = await connectTemporal({ namespace: 'default', connection: { address } }, 60_000);
    this.workflows = new ResourceWorkflows(this.temporal, await eventually(() => readInstallation(this.api)));
  }

  async disconnect() {
    this.api?.close();
    await this.temporal?.connection.close();
  }

  /** It has the Helm chart's permissions and no others, unless `env` names a KUBECONFIG. */
  async startWorker(flags = [], env = {}, program = undefined) {
    const name = `worker-${(this.launched = (this.launched ?? 0) + 1)}`;
    const workerEnv = { ...this.env, KUBECONFIG: env.KUBECONFIG ?? (await chartKubeconfig(this, flags, env)), ...env };
    const worker = await TestWorker.launch({ name, folder: this.stack.folder, env: workerEnv, flags, program });
    this.workers.push(worker);
    return worker;
  }

  /**
   * Starts the worker again after `kill()`. Its old Lease and steps end at once, in place of running out. A test of those
   * timeouts calls `worker.start()`.
   */
  async reviveWorker() {
    await this.api.delete(LEASES, { namespace: 'default', name: LEADER_LEASE });
    for await (const { workflowId } of this.temporal.workflow.list({ query: 'ExecutionStatus = "Running"' })) {
      const { raw } = await this.temporal.workflow.getHandle(workflowId).describe();
      for (const { activityId } of raw.pendingActivities.filter(({ state }) => state === STARTED))
        await this.temporal.activity.fail({ workflowId, activityId }, new Error('The worker was killed.'));
    }
    await this.worker.start();
  }

  /** One that also takes `--site` and `--report-to`. */
  startLabWorker(flags, env) {
    return this.startWorker(flags, env, [fileURLToPath(new URL('../../dist/lab/worker.js', import.meta.url))]);
  }

  cli(args, { env = {}, ...options } = {}) {
    return runCli(args, { env: { ...this.env, ...env }, ...options });
  }

  kubectl(args, options = {}) {
    const env = { ...this.env, HOME: this.stack.folder };
    return runProgram(installedProgram('kubectl'), args, { env, ...options });
  }

  async newNamespace(name = `test-${++this.namespaces}`) {
    await this.api.apply(NAMESPACES, { metadata: { name } });
    return name;
  }

  /** Waits until the present spec of a resource has this phase or reason, and gives the resource. */
  reaches(type, name, phaseOrReason, options = {}) {
    return eventually(async () => {
      const resource = await this.api.get(type, name);
      const state = resource && stateOf(resource);
      if (state?.phase === phaseOrReason || state?.reason === phaseOrReason) return resource;
      const warnings = this.workers.flatMap(
        (worker) =>
          worker
            .output()
            .match(/.*"level":"(warn|error)".*/g)
            ?.slice(-3) ?? [],
      );
      throw new Error(
        `${type.kind} ${name.name} is not ${phaseOrReason} but ${JSON.stringify(state)}\n${warnings.join('\n')}`,
      );
    }, options);
  }

  isGone(type, name, options = {}) {
    return eventually(async () => {
      const resource = await this.api.get(type, name);
      if (resource) throw new Error(`${type.kind} ${name.name} is still there: ${JSON.stringify(stateOf(resource))}`);
    }, options);
  }

  /** The latest run of a resource's workflow. */
  handle(type, { namespace, name }) {
    return this.temporal.workflow.getHandle(this.workflows.idOf({ kind: type.kind, namespace, name }));
  }

  /** Waits until the resource's workflow has completed or stalled, and gives that run's ID. */
  rests(type, name) {
    return eventually(async () => {
      const { status, runId, memo } = await this.handle(type, name).describe();
      if (status.name !== 'COMPLETED' && !memo?.stalled)
        throw new Error(`The workflow of ${name.name} is ${status.name}`);
      return runId;
    });
  }

  /** Every run that Temporal lists, as `{ workflowId, type, history }`. The list lags by a moment. */
  async histories() {
    const runs = [];
    for await (const { workflowId, runId, type } of this.temporal.workflow.list()) {
      runs.push({
        workflowId,
        type,
        history: await this.temporal.workflow.getHandle(workflowId, runId).fetchHistory(),
      });
    }
    return runs;
  }

  /** All histories with their payloads decoded, and all workers' logs: the places where no secret may appear. */
  async everythingRecorded() {
    const decode = function (key, value) {
      return ArrayBuffer.isView(this[key]) ? Buffer.from(this[key]).toString() : value;
    };
    const plain = (value) =>
      value && typeof value === 'object' && !ArrayBuffer.isView(value)
        ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key, plain(field)]))
        : value;
    return [
      JSON.stringify(plain(await this.histories()), decode),
      ...this.workers.map((worker) => worker.output()),
    ].join('\n');
  }
}

/** One installation for the tests of a file. `options` may be a function, for what an earlier `beforeAll` makes. */
export function useInstallation(options = {}) {
  const installation = new Installation();
  beforeAll(
    async () => void (await installation.start(typeof options === 'function' ? await options() : options)),
    400_000,
  );
  afterAll(() => installation.stop());
  return installation;
}
