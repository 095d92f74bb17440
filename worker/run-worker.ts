import { setMaxListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import type { Worker } from '@temporalio/worker';
import { StatusWriter } from '../activities/status/status-writer.js';
import type { KubeadmHosts } from '../adapters/kubeadm/kubeadm-host.js';
import { overSsh } from '../adapters/kubeadm/ssh-hosts.js';
import { KubeApi } from '../adapters/kubernetes/api.js';
import { loadKubeconfig } from '../adapters/kubernetes/kubeconfig.js';
import { loginsOver, type KeyLogins } from '../adapters/ssh-keys/key-logins.js';
import { SshHosts } from '../adapters/ssh/hosts.js';
import { RunsOfOtherReleases } from '../adapters/temporal/other-releases.js';
import { policyAnnotations, sharedByDefault } from '../domain/provisioning/namespace-policy.js';
import { messageOf } from '../domain/resource/problem.js';
import { connectServers } from './connect.js';
import { Controller } from './controller/controller.js';
import { markHostsOfDeadGateways } from './controller/dead-gateways.js';
import { takeOverRuns } from './controller/take-over.js';
import { watchTemporal } from './controller/temporal-watchdog.js';
import { serveHealth } from './health.js';
import type { WorkerContext } from './kinds/context.js';
import { withdrawGatewayLogins } from './kinds/gateway-logins.js';
import { prepareAddressGuard } from './kinds/guard-addresses.js';
import { registerKinds } from './kinds/index.js';
import { ownNamespace, vinoNamespace } from './kinds/namespaces.js';
import { logTurn, startLogging } from './logging.js';
import { createMetrics, measureController } from './metrics.js';
import type { WorkerOptions } from './options.js';
import { readRelease } from './release.js';
import { createTemporalWorkers } from './temporal-workers.js';

/** Runs the worker and the controller until `stop`. The lab puts `otherHosts` and `otherLogins` in the place of the real ones. */
export async function runWorker(
  options: WorkerOptions,
  stop: AbortSignal,
  otherHosts = (real: KubeadmHosts): KubeadmHosts => real,
  otherLogins?: (hosts: KubeadmHosts, api: KubeApi) => KeyLogins,
): Promise<void> {
  setMaxListeners(0, stop);
  // On a large machine V8 lets a heap grow to four times what is in use before it collects.
  setFlagsFromString('--heap-growing-percent=20');
  // For the workflows' thread, which is yet to start.
  setFlagsFromString('--max-semi-space-size=8');
  const api = new KubeApi(loadKubeconfig(options));
  const logger = startLogging(options.logLevel);
  const metrics = createMetrics();
  let faults = (): Promise<string[]> => Promise.resolve(['starting: the log says what for']);
  if (options.healthPort) {
    await serveHealth({
      port: options.healthPort,
      address: options.healthAddress,
      registry: metrics.registry,
      faults: () => faults(),
    });
  }

  const { workflows, native, signingKey } = await connectServers(api, logger, stop);
  await workflows
    .registerSearchAttributes()
    .catch((error: unknown) => logger.info({ error: messageOf(error) }, 'Cannot register search attributes'));

  const namespace = ownNamespace();
  const timing = {
    leaseMs: options.leaderLease * 1000,
    resyncMs: options.resync * 1000,
    watchTimeoutMs: options.watchTimeout * 1000,
  };
  const namespaces = {
    worker: namespace,
    isIsolated: options.isolateNamespaces === true,
    sharedHosts: options.sharedHostNamespaces ?? sharedByDefault(vinoNamespace()),
    kud: options.kudNamespaces ?? [],
  };
  const annotations = policyAnnotations(namespaces);
  const controller = new Controller({ api, workflows, logger, namespace, annotations, ...timing });
  const status = new StatusWriter(
    api,
    (ref) => workflows.idOf(ref),
    (ref, state) => logTurn(logger, workflows.idOf(ref), state),
  );
  const ssh = new SshHosts(api, { isBesideGateways: true, keyFile: options.sshKeyFile, workerNamespace: namespace });
  const kubeadmHosts = otherHosts(overSsh(ssh));
  const context = {
    options,
    namespace,
    namespaces,
    api,
    ssh,
    kubeadmHosts,
    keyLogins: otherLogins?.(kubeadmHosts, api) ?? loginsOver(ssh),
    status,
    workflows,
    controller,
    logger,
    metrics: metrics.registry,
  };
  const activities = registerKinds(context);
  const guardAddresses = prepareAddressGuard(context, options.allowAddresses);
  measureController(controller, metrics.registry);
  markHostsOfDeadGateways(context);
  withdrawGatewayLogins(context);
  watchTemporal(controller, { workflows, status, registry: metrics.registry });

  const release = readRelease(signingKey);
  const otherReleases = new RunsOfOtherReleases(workflows, release.id);
  controller.whileLeading((term) => takeOverRuns(otherReleases, { logger, ...timing }, term));

  const { maxActivities } = options;
  const [workers] = await Promise.all([
    createTemporalWorkers({ connection: native, workflows, release, activities, maxActivities, metrics }),
    controller.startWatching(stop),
  ]);
  if (stop.aborted) return;
  await guardAddresses();
  faults = () => findFaults(context, workers);
  stop.addEventListener('abort', () => workers.forEach((worker) => worker.shutdown()));
  logger.info({ taskQueue: workflows.taskQueue, release: release.id }, 'Worker started');
  await Promise.all([...workers.map((worker) => worker.run()), controller.campaign(stop)]).finally(() => ssh.close());
}

async function findFaults({ controller, workflows: { client } }: WorkerContext, workers: Worker[]): Promise<string[]> {
  const faults = controller.lagging.map((name) => `the watch on ${name} is not in sync`);
  const state = workers.map((worker) => worker.getState()).find((each) => each !== 'RUNNING');
  if (state) faults.push(`the worker is ${state.toLowerCase()}`);
  await client
    .withDeadline(Date.now() + 3_000, () => client.workflowService.getSystemInfo({}))
    .catch(() => faults.push('Temporal does not answer'));
  return faults;
}
