import type { Cluster } from '../../domain/provisioning/cluster.js';
import { isLive, kudJob, kudJobName, RUN_ANNOTATION } from '../../domain/kud/job.js';
import { withJob } from '../../domain/kud/run.js';
import { touchedBy } from '../../domain/kud/node-states.js';
import { isControlledBy, laidOver, metadataFor } from '../../domain/provisioning/objects.js';
import { parseProvisioning } from '../../domain/provisioning/parse.js';
import type { KudStep } from '../../domain/kud/steps.js';
import { openRequests } from '../../domain/provisioning/requests.js';
import { PROVISIONINGS, type KudRun, type ProvisioningStatus } from '../../domain/provisioning/schema.js';
import { JOBS, PODS } from '../../domain/resource/builtin.js';
import { controllerOf } from '../../domain/resource/object.js';
import { superseded } from '../../domain/resource/problem.js';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import { recordEvent } from '../status/events.js';
import { listJobPods } from './read-objects.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import type { SshHosts } from '../../adapters/ssh/hosts.js';
import type { StatusWriter } from '../status/status-writer.js';
import { changeStatus, withFindings } from '../provisioning/status.js';

export interface KudDependencies {
  api: KubeApi;
  status: StatusWriter;
  ssh: SshHosts;
  kudImage: string;
}

/** An attempt that lags behind the status must not start its run a second time. */
function isPast(run: KudRun, { kud }: ProvisioningStatus): boolean {
  return kud !== undefined && (kud.number > run.number || (kud.number === run.number && kud.phase !== 'Pending'));
}

function withRun(status: ProvisioningStatus, run: KudRun): ProvisioningStatus {
  return withFindings(status, { kud: run, nodes: touchedBy(run, status.nodes ?? []) });
}

export async function adoptInstall(
  deps: KudDependencies,
  cluster: Cluster,
  { run, warning }: KudStep<'adoptInstall'>,
): Promise<void> {
  const { api } = deps;
  const { revision } = cluster;
  const requests = openRequests(await readRevision(api, PROVISIONINGS, revision));
  // An owner reference cannot cross namespaces, so a Job in another one is ours by the status alone.
  if (run.job?.namespace === revision.namespace) {
    const metadata = metadataFor(cluster, run.job.name);
    await api.update(JOBS, run.job, (job) =>
      job && job.metadata.uid === run.job?.uid ? laidOver(job, { metadata }) : undefined,
    );
  }
  await changeStatus(deps, revision, (status) =>
    status.kud ? status : withFindings(withRun(status, run), { requests }),
  );
  if (warning)
    await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: 'AdoptedInPart', message: warning });
}

export async function stopInstaller(
  deps: KudDependencies,
  cluster: Cluster,
  { jobs, next, requests }: KudStep<'stopInstaller'>,
): Promise<void> {
  const { api } = deps;
  const { revision } = cluster;
  // Written first, or the next pass would take our own deletion for somebody else's.
  await changeStatus(deps, revision, (status) => {
    if (!next) return status;
    if (isPast(next, status)) throw superseded();
    return withFindings(status, { kud: { ...next, replaces: status.kud?.job ?? status.kud?.replaces }, requests });
  });

  for (const job of jobs) {
    await api.delete(JOBS, job, { uid: job.uid, propagationPolicy: 'Foreground' }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  }
  const pods = await listJobPods(api, { namespace: revision.namespace, name: kudJobName(cluster.name) });
  // A Job that was deleted without its pods leaves an installer running.
  for (const { metadata } of pods.filter((pod) => isLive(pod) && !controllerOf(pod)))
    await api.delete(PODS, metadata, { uid: metadata.uid });
}

export async function startInstaller(
  deps: KudDependencies,
  cluster: Cluster,
  { run, requests, warning }: KudStep<'startInstaller'>,
): Promise<void> {
  const { api, kudImage } = deps;
  const { revision } = cluster;
  const provisioning = await readRevision(api, PROVISIONINGS, revision);
  if (isPast(run, provisioning.status ?? {})) return;

  // Written first, so that no host is ever released as untouched while a Job may be working on it.
  const begun = (status: ProvisioningStatus): ProvisioningStatus => {
    if (isPast(run, status)) throw superseded();
    return withFindings(withRun(status, run), { requests });
  };
  const written = await changeStatus(deps, revision, begun, provisioning);
  if (warning)
    await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: 'PodSubnetMayFail', message: warning });
  const wanted = kudJob(cluster, parseProvisioning(provisioning).spec, run, kudImage);
  const job = await api.create(JOBS, wanted).catch((error: unknown) => {
    if (hasCode(error, 409)) return api.get(JOBS, wanted.metadata);
    throw error;
  });
  if (!job || !isControlledBy(job, revision.uid) || job.metadata.annotations?.[RUN_ANNOTATION] !== String(run.number))
    throw superseded();

  await deps.status.update(
    PROVISIONINGS,
    revision,
    (status) => (isPast(run, status) ? status : { ...status, kud: withJob(run, job.metadata) }),
    written,
  );
}
