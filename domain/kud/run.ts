import type { Job } from '../resource/builtin.js';
import { digestOf } from '../resource/names.js';
import { keyOf, type ObjectName } from '../resource/object.js';
import { stalled, waiting, type Problem } from '../resource/problem.js';
import type { Cluster } from '../provisioning/cluster.js';
import type { KudObjects, KudFacts } from './facts.js';
import { isControlledBy, isLeftOver } from '../provisioning/objects.js';
import type { ParsedProvisioning } from '../provisioning/parse.js';
import type { JobName } from './steps.js';
import type { Requests } from '../provisioning/requests.js';
import type { KudRun } from '../provisioning/schema.js';
import { kudJobName, outcomeOf, RUN_ANNOTATION, troubleOf } from './job.js';

const NO_POD_PATIENCE_MS = 30_000;

/** The run that the spec asks for, as it would be before it starts. */
export function wantedRun(cluster: Cluster, { spec, nodes, virtlet }: ParsedProvisioning, number: number): KudRun {
  const members = cluster.nodes.map(({ name, roles, record }) => `${name} ${roles.join()} ${record}`).sort();
  const addresses = nodes.flatMap(({ name, address }) => (address ? `${name} ${address}` : [])).sort();
  return {
    number,
    phase: 'Pending',
    generation: cluster.revision.generation,
    installs: digestOf([members, spec.PodSubnet, spec.KUDPlugins, virtlet]),
    access: digestOf([spec.ssh, addresses]),
    timeoutSeconds: Math.ceil(spec.kud.timeout / 1000),
  };
}

/** Whether the installer has to start over. A finished install is never repeated for a new way to reach its hosts. */
export function isReplaced(run: KudRun, wanted: KudRun, { retry, reprovision }: Requests): boolean {
  if (run.installs !== wanted.installs || reprovision !== undefined) return true;
  if (run.phase === 'Succeeded') return false;
  if (run.access !== wanted.access) return true;
  return run.phase === 'Failed' && (retry !== undefined || run.timeoutSeconds !== wanted.timeoutSeconds);
}

/** A Job that was created just before a crash is known by its annotation alone. */
export function jobOfRun(run: KudRun, uid: string | undefined, { job, jobInDefault }: KudObjects): Job | undefined {
  if (run.job) return [job, jobInDefault].find((candidate) => candidate?.metadata.uid === run.job?.uid);
  return job && isControlledBy(job, uid) && job.metadata.annotations?.[RUN_ANNOTATION] === String(run.number)
    ? job
    : undefined;
}

/** The Jobs that are this cluster's to follow or to delete. */
export function jobsOf(cluster: string, { provisioning, kud: objects }: Pick<KudFacts, 'provisioning' | 'kud'>): Job[] {
  const { metadata, status } = provisioning;
  const isOurs = (job: Job): boolean =>
    isControlledBy(job, metadata.uid) || job.metadata.uid === (status?.kud?.job ?? status?.kud?.replaces)?.uid;
  const isInTheWay = (job: Job): boolean => isLeftOver(job, 'Job', cluster) && (!status?.kud || job === objects.job);
  return [objects.job, objects.jobInDefault]
    .filter((job) => job !== undefined)
    .filter((job) => isOurs(job) || isInTheWay(job));
}

/** The run once its own Job exists, whether the step that made the Job records that or, after a crash, the next plan. */
export function withJob(run: KudRun, { namespace = '', name = '', uid = '' }: Partial<JobName>): KudRun {
  return { ...run, phase: 'Running', job: { namespace, name, uid }, replaces: undefined };
}

/** The run as its Job now shows it. A result, once recorded, stands whatever becomes of the Job. */
export function observeRun(run: KudRun, job: Job | undefined, logTail: string | undefined): KudRun {
  if (run.phase === 'Succeeded' || run.phase === 'Failed' || (!job && run.phase === 'Pending')) return run;
  const jobName: Partial<JobName> = job?.metadata ?? run.job ?? {};
  const seen = withJob(run, jobName);
  const outcome = job && outcomeOf(job);
  if (outcome === 'succeeded') return { ...seen, phase: 'Succeeded' };
  if (job && !outcome && !job.metadata.deletionTimestamp) return seen;

  const [reason, what] = {
    failed: ['InstallerFailed', 'failed'],
    timedOut: ['InstallerTimedOut', `ran past spec.kud.timeout, ${run.timeoutSeconds} s`],
    deleted: ['InstallerDeleted', 'was deleted while it ran'],
  }[outcome ?? 'deleted'];
  const log = logTail ? `\nThe end of its log:\n${logTail}` : '';
  return { ...seen, phase: 'Failed', reason, message: `Job ${jobName.namespace}/${jobName.name} ${what}.${log}` };
}

export function failureOf(
  { reason = 'InstallerFailed', message = '' }: KudRun,
  { namespace, name }: ObjectName,
): Problem {
  const [first, ...log] = message.split('\n');
  const advice = `It is not run again unasked: fix the cause, then edit the spec or run \`metalflow retry ${name} -n ${namespace}\`.`;
  return stalled(reason, [`${first} ${advice}`, ...log].join('\n'));
}

/** What a run that has not ended is waiting for. `job` is absent if it is only about to be created. */
export function waitForRun(
  cluster: Cluster,
  job: Job | undefined,
  { kud: objects, canRunPods, now }: KudFacts,
): Problem {
  const name = keyOf(job?.metadata ?? { namespace: cluster.revision.namespace, name: kudJobName(cluster.name) });
  const pods = job ? objects.installerPods.filter((pod) => isControlledBy(pod, job.metadata.uid)) : [];
  const installing = (recheckMs?: number): Problem =>
    waiting('Installing', `Job ${name} is installing Kubernetes.`, recheckMs);
  if (pods.some(({ status }) => status?.phase !== undefined && status.phase !== 'Pending')) return installing();

  if (!objects.hasSshSecret) {
    const secret = keyOf({ namespace: cluster.revision.namespace, name: cluster.ssh.secretName });
    return waiting(
      'SshSecretMissing',
      `Job ${name} cannot start without the Secret ${secret}. Create it, with the private key under id_rsa.`,
    );
  }
  const pending = (cause: string): Problem => waiting('InstallerPending', `Job ${name} ${cause}`);
  if (!canRunPods)
    return pending(
      'cannot run: the embedded stack has no kubelet. Install with spec.kubeadm, or use a full management cluster.',
    );
  const trouble = pods.map(troubleOf).find(Boolean);
  if (trouble) return pending(`cannot start its pod. ${trouble}`);
  if (pods.length) return installing();
  // A pod that admission refuses leaves nothing to watch.
  const isOverdue = now - Date.parse(job?.metadata.creationTimestamp ?? '') > NO_POD_PATIENCE_MS;
  return isOverdue
    ? pending('has no pod. The namespace must allow privileged pods; `kubectl describe job` gives the cause.')
    : installing(2 * NO_POD_PATIENCE_MS);
}
