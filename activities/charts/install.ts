import { Helm, HelmError } from '../../adapters/helm/helm.js';
import { firstInstallFailed, isInterruption, refusalOf, rolledBack } from '../../domain/charts/failures.js';
import type { ChartRecord } from '../../domain/charts/record.js';
import { DIGEST_LABEL, type Revision } from '../../domain/charts/release.js';
import { Problem, retryable } from '../../domain/resource/problem.js';
import { chartArguments } from './order.js';
import type { Release } from './release.js';

const HISTORY = '--history-max=10';
const TAKE_FIELDS = ['--server-side=true', '--force-conflicts'];

const isDeployed = ({ status }: Revision): boolean => status === 'deployed';

/** Installs or upgrades a release, and does not wait for its workloads. False if it failed, which its record then says. */
export async function installRelease(release: Release): Promise<boolean> {
  const { spec, goal, secrets } = release.order;
  const { digest } = goal;
  const earlier = await release.readRecord();
  if (earlier?.state === 'rollingBack') return rollBack(release, earlier);
  if (earlier?.state === 'failed' && earlier.failure?.attempt === goal.attempt) return false;
  if (earlier?.state === 'ready' && earlier.digest === digest) return true;

  const isOurs = earlier?.state === 'changing' || earlier?.state === 'failed';
  // Its new owner may be at work on it, so not even an open revision is touched.
  if (spec.once && !isOurs && (await release.revisions()).some(isDeployed)) {
    await release.writeRecord({ state: 'ready', digest, proven: digest });
    return true;
  }
  const revisions = await release.recover();
  const [latest, deployed] = [revisions.at(-1), revisions.findLast(isDeployed)];
  const record: ChartRecord = {
    state: 'changing',
    digest,
    proven: earlier?.proven,
    fallback: isOurs ? earlier.fallback : deployed?.version,
  };
  if (latest === deployed && latest?.digest === digest) {
    const since = earlier?.state === 'changing' && earlier.digest === digest ? earlier.since : undefined;
    await release.writeRecord({ ...record, since: since ?? Date.now() });
    return true;
  }

  try {
    await Helm.with(secrets, async (helm) => {
      const words = [
        ...(await chartArguments(helm, release.order)),
        `--labels=${DIGEST_LABEL}=${digest}`,
        ...TAKE_FIELDS,
      ];
      await release.writeRecord(record);
      // After a first install that failed, `upgrade` would skip the chart's CRDs and its install hooks.
      const verb = deployed ? ['upgrade', '--reset-values', HISTORY] : ['install', '--replace', '--create-namespace'];
      await release.run(helm, [...verb, ...words]);
    });
  } catch (error) {
    if (!(error instanceof HelmError)) return recordFailure(release, record, error);
    if (isInterruption(error.words)) throw retryable('ClusterUnavailable', error.message);
    const { name } = release.order;
    const now = await release.recover();
    if (now.at(-1)?.version === latest?.version) return recordFailure(release, record, refusalOf(name, error.words));
    if (canGoBack(record, now)) return failUpgrade(release, record, error.message);
    return recordFailure(release, record, firstInstallFailed(name, error.words));
  }
  await release.writeRecord({ ...record, since: Date.now() });
  return true;
}

export function canGoBack({ fallback }: ChartRecord, revisions: Revision[]): boolean {
  return revisions.slice(0, -1).some(({ version }) => version === fallback);
}

/** What may pass by itself is thrown on. */
async function recordFailure(release: Release, record: ChartRecord, error: unknown): Promise<false> {
  if (!(error instanceof Problem) || error.remedy !== 'stall' || !error.reason.startsWith('Chart')) throw error;
  await release.writeRecord({ ...record, state: 'failed', failure: failureOf(release, error) });
  return false;
}

export function failureOf({ order }: Release, { reason, message }: Problem): ChartRecord['failure'] {
  return { attempt: order.goal.attempt, reason, message };
}

/** The failure is noted first, so that no crash can make the cluster try the upgrade again. */
export async function failUpgrade(release: Release, record: ChartRecord, words: string): Promise<false> {
  const failure = failureOf(release, rolledBack(release.order.name, words));
  const rollingBack: ChartRecord = { ...record, state: 'rollingBack', failure };
  await release.writeRecord(rollingBack);
  return rollBack(release, rollingBack);
}

export async function rollBack(release: Release, record: ChartRecord): Promise<false> {
  const { name, secrets } = release.order;
  const revisions = await release.recover();
  const latest = revisions.at(-1);
  const isDone =
    latest && isDeployed(latest) && (await release.read(latest)).info.description === `Rollback to ${record.fallback}`;
  if (!isDone && canGoBack(record, revisions)) {
    // No limit on the history here: failed attempts must not push out the revision to go back to.
    const args = ['rollback', name, String(record.fallback), '--history-max=0', ...TAKE_FIELDS];
    await Helm.with(secrets, (helm) => release.run(helm, args)).catch((error: unknown) => {
      if (!(error instanceof HelmError)) throw error;
      throw retryable(
        'ChartNotReady',
        `The upgrade of the release ${name} failed, and so did its rollback. Mend what Helm names.\n${error.message}`,
      );
    });
  }
  await release.writeRecord({
    ...record,
    state: 'failed',
    fallback: (await release.revisions()).findLast(isDeployed)?.version,
  });
  return false;
}

export async function uninstallRelease(release: Release): Promise<void> {
  const { name, secrets, goal } = release.order;
  if ((await release.revisions()).length > 0) {
    await Helm.with(secrets, (helm) => release.run(helm, ['uninstall', name, '--ignore-not-found'])).catch(
      (error: unknown) => {
        throw error instanceof HelmError
          ? retryable('ChartFailed', `The release ${name} cannot be uninstalled.\n${error.message}`)
          : error;
      },
    );
  }
  await release.writeRecord({ state: 'uninstalled', digest: goal.digest });
}
