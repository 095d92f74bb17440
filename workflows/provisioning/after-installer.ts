import type { ProvisioningActivities } from '../../activities/provisioning/activities.js';
import type { Release } from '../../domain/provisioning/hosts/records.js';
import type { Outcome } from '../../domain/provisioning/installer.js';
import { isComplete, newsOf } from '../../domain/provisioning/outcome.js';
import { stepOf } from '../../domain/provisioning/plan-types.js';
import { listSome } from '../../domain/resource/text.js';
import { objectStepsOf } from '../convergence/object-steps.js';
import { quickStepsOf, stepsOf } from '../convergence/steps.js';
import type { Work } from './steps.js';

const steps = stepsOf<ProvisioningActivities>();
const quickSteps = quickStepsOf<ProvisioningActivities>();

/** Records and publishes what the installer has finished, even if an obstacle has kept it from the rest. */
export async function recordOutcome(work: Work, outcome: Outcome): Promise<void> {
  const news = newsOf(work.cluster, outcome);
  if (news.length) await quickSteps.recordNodeStates('Record the state of each node', work.revision, news);
  await publishAddresses(work, outcome);
  await releaseRemovedHosts(work, outcome);
}

/** The cluster's Software starts when this ConfigMap appears. */
async function publishAddresses(work: Work, outcome: Outcome): Promise<void> {
  const step = stepOf(work, 'publishAddresses');
  if (!step) return;
  const objects = objectStepsOf<ProvisioningActivities>(work.cluster);
  if (isComplete(work.cluster, outcome)) return objects.publishAddresses(step.summary, work.cluster);
  const { ready: joined, removed } = outcome;
  if (joined.length + removed.length > 0) await steps.amendAddresses(step.summary, work.cluster, { joined, removed });
}

async function releaseRemovedHosts(work: Work, outcome: Outcome): Promise<void> {
  const removed = new Set(outcome.removed);
  const releases = releasesOf(work, outcome).filter(({ record }) => removed.has(record));
  if (releases.length === 0) return;
  const names = work.cluster.leaving.filter(({ record }) => removed.has(record)).map(({ name }) => name);
  const summary = `Release the ${names.length === 1 ? 'host' : 'hosts'} of ${listSome(names)}`;
  await steps.releaseHosts(summary, work.revision, releases);
}

export async function releaseAllHosts(work: Work, outcome: Outcome): Promise<void> {
  const step = stepOf(work, 'releaseHosts');
  if (step) await steps.releaseHosts(step.summary, work.revision, releasesOf(work, outcome));
}

/** A host that was wiped need not be retained. */
function releasesOf(work: Work, outcome: Outcome): Release[] {
  const wiped = new Set(outcome.wiped);
  const planned = stepOf(work, 'releaseHosts')?.releases ?? [];
  return planned.map((release) => (wiped.has(release.record) ? { ...release, retain: false } : release));
}
