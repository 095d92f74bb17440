import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { objectsIn } from '../../domain/charts/release.js';
import { podSelectorOf, workloadKindOf } from '../../domain/charts/workloads.js';
import { isReady, PODS, type Pod } from '../../domain/resource/builtin.js';
import { keyOf, type KubeObject } from '../../domain/resource/object.js';
import { retryable } from '../../domain/resource/problem.js';
import { redact } from '../../domain/ssh/redact.js';
import { canGoBack, failUpgrade, failureOf, rollBack } from './install.js';
import type { Release } from './release.js';

export type ChartProgress = { state: 'ready' | 'failed' } | { state: 'waiting'; message: string };

export interface Watcher {
  /** Repeats the check for a short while, until it finds nothing. */
  lookUntilNone: <T>(look: () => Promise<T | undefined>) => Promise<T | undefined>;
  describePod: (pod: Pod) => Promise<string>;
}

/** One round of the wait for a release's workloads. Past the chart's timeout, an upgrade is rolled back. */
export async function awaitRelease(release: Release, { lookUntilNone, describePod }: Watcher): Promise<ChartProgress> {
  const { cluster, order } = release;
  const { name, spec, secrets } = order;
  const record = await release.readRecord();
  if (record?.state === 'ready') return { state: 'ready' };
  if (record?.state === 'rollingBack') await rollBack(release, record);
  const revisions = await release.revisions();
  const latest = revisions.at(-1);
  if (record?.state !== 'changing') return { state: 'failed' };
  if (latest?.status !== 'deployed') {
    // Someone else has been at the release, so the next plan installs it again.
    await release.writeRecord({ ...record, since: undefined });
    return { state: 'failed' };
  }

  const objects = objectsIn((await release.read(latest)).manifest);
  const laggard = await lookUntilNone(() => firstLaggard(cluster, objects, spec.namespace));
  if (!laggard) {
    await release.writeRecord({ state: 'ready', digest: record.digest, proven: record.digest });
    return { state: 'ready' };
  }

  const pod = await unreadyPodOf(cluster, laggard);
  const cause = pod ? await describePod(pod) : (failedCondition(laggard) ?? '');
  const message = redact(`${laggard.kind} ${keyOf(laggard.metadata)} is not ready. ${cause}`.trim(), secrets);
  if (Date.now() < (record.since ?? 0) + spec.timeout)
    return { state: 'waiting', message: `The release ${name}: ${message}` };
  const late = retryable('ChartNotReady', `The release ${name}: ${message}`);
  if (canGoBack(record, revisions)) await failUpgrade(release, record, message);
  else if (record.failure?.attempt === order.goal.attempt) throw late;
  else await release.writeRecord({ ...record, failure: failureOf(release, late) });
  return { state: 'failed' };
}

async function firstLaggard(
  cluster: KubeApi,
  objects: KubeObject[],
  ownNamespace: string,
): Promise<KubeObject | undefined> {
  for (const object of objects) {
    const kind = workloadKindOf(object);
    if (!kind) continue;
    const metadata = { name: object.metadata.name, namespace: object.metadata.namespace || ownNamespace };
    const live = await cluster.get(kind.type, metadata);
    // A Job may remove itself once it is done.
    if (live ? !kind.isRolledOut(live) : object.kind !== 'Job') return live ?? { ...object, metadata };
  }
  return undefined;
}

async function unreadyPodOf(cluster: KubeApi, workload: KubeObject): Promise<Pod | undefined> {
  if (workload.kind === PODS.kind) return workload;
  const labelSelector = podSelectorOf(workload);
  const pods = labelSelector ? await cluster.list(PODS, { namespace: workload.metadata.namespace, labelSelector }) : [];
  return pods.find((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp);
}

/** Why there is no pod at all, as when a quota forbids it. */
function failedCondition(workload: KubeObject): string | undefined {
  return (workload as Pod).status?.conditions?.find(({ type }) => /^(ReplicaFailure|Failed)$/.test(type))?.message;
}
