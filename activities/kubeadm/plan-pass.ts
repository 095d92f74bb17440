import { marksOf, type Marks } from '../../domain/kubeadm/marks.js';
import { RESTORE_ANNOTATION } from '../../domain/kubeadm/names.js';
import { nextCheck, observe } from '../../domain/kubeadm/observations.js';
import { planCluster } from '../../domain/kubeadm/plan/index.js';
import { settingsOf } from '../../domain/kubeadm/settings.js';
import type { StepContext } from '../../domain/kubeadm/step-context.js';
import { stepState, type Plan } from '../../domain/kubeadm/steps.js';
import type { Cluster } from '../../domain/provisioning/cluster.js';
import { parseProvisioning } from '../../domain/provisioning/parse.js';
import { PROVISIONINGS, type Provisioning, type ProvisioningStatus } from '../../domain/provisioning/schema.js';
import { REPROVISION_ANNOTATION, RETRY_ANNOTATION } from '../../domain/resource/api-group.js';
import { digestOf } from '../../domain/resource/names.js';
import { superseded } from '../../domain/resource/problem.js';
import { reconciling, stateFor, stateOf, type State } from '../../domain/resource/status.js';
import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import type { KubeadmContext } from './activities.js';
import { inputsDigest } from './inputs.js';
import { survey, type Findings, type Request } from './survey.js';

export interface PlannedPass extends Plan {
  site: StepContext;
  /** By node name, for the nodes that have any. */
  marks: [string, Marks][];
  /** The records of leaving hosts on which nothing of the cluster is left. */
  wiped: string[];
}

function requestsOf({ metadata: { annotations = {} } }: Provisioning): Record<string, string> {
  const requests = {
    retry: annotations[RETRY_ANNOTATION],
    reprovision: annotations[REPROVISION_ANNOTATION],
    restore: annotations[RESTORE_ANNOTATION],
  };
  return Object.fromEntries(Object.entries(requests).filter((entry): entry is [string, string] => !!entry[1]));
}

function requestFor(provisioning: Provisioning, cluster: Cluster): Request {
  const { spec, nodes } = parseProvisioning(provisioning);
  if (!spec.kubeadm) throw superseded();
  const { identity } = provisioning.status?.kubeadm ?? {};
  const settings = settingsOf(spec.kubeadm, spec.PodSubnet);
  return { cluster, settings, nodes, identity, restore: requestsOf(provisioning).restore };
}

/** Covers all that a look at the hosts is needed for. */
function digestFor(provisioning: Provisioning, { cluster, settings, nodes }: Request): string {
  const { backup, drainTimeout, maxUnavailable, ...installed } = settings;
  const hosts = cluster.nodes.map(({ record, address, image, state }) => [
    record,
    address,
    image,
    state === 'Unavailable',
  ]);
  return digestOf([
    installed,
    nodes.map((node) => [node.name, node.roles, marksOf(node)]),
    hosts,
    requestsOf(provisioning),
  ]);
}

/** The next plan, or nothing if the status shows that there is no need to look. */
export async function planPass(context: KubeadmContext, cluster: Cluster): Promise<PlannedPass | undefined> {
  const { api, status, schedules } = context;
  const { revision } = cluster;
  const provisioning = await readRevision(api, PROVISIONINGS, revision);
  const request = requestFor(provisioning, cluster);
  const digest = digestFor(provisioning, request);
  const inputs = await inputsDigest(api.get.bind(api), revision.namespace, cluster.name, request.settings);
  const { kubeadm: earlier, nextCheckAt = '' } = provisioning.status ?? {};
  if (earlier?.identity) await schedules.set(revision, request.settings.backup?.schedule);
  const isUnchanged = earlier?.digest === digest && earlier.inputs === inputs && cluster.leaving.length === 0;
  if (isUnchanged && Date.parse(nextCheckAt) > Date.now()) return undefined;

  if (!stateOf(provisioning) || !earlier) {
    await status.setState(PROVISIONINGS, revision, reconciling('CheckingHosts', 'Looking at the hosts.'));
  }
  const findings = await survey(context, request);
  const { goal, facts, site } = findings;
  const plan = planCluster(goal, facts);
  const matches = plan.steps.length === 0 && !plan.obstacle;
  const record = (stored: ProvisioningStatus): ProvisioningStatus => {
    const kubeadm = observe(stored.kubeadm ?? {}, goal, facts);
    const { restore } = request;
    const isRestored = restore && [...findings.reports.values()].some(({ restored }) => restored === restore);
    if (isRestored && kubeadm.lastRestore?.request !== restore) {
      kubeadm.lastRestore = { at: new Date(facts.now).toISOString(), request: restore };
    }
    return {
      ...stored,
      kubeadm: {
        ...kubeadm,
        ...(matches && { server: `https://${site.server}` }),
        digest: matches ? digest : undefined,
        inputs,
      },
      requests: { ...stored.requests, ...requestsOf(provisioning) },
      nextCheckAt: kubeadm.identity && nextCheck(kubeadm, facts.now),
    };
  };
  // In one write, so that nobody who waits for a request takes the state before it for its outcome.
  if (matches && stateOf(provisioning)?.phase === 'Ready') await status.update(PROVISIONINGS, revision, record);
  else await status.setState(PROVISIONINGS, revision, stateAfter(plan), record);
  return {
    ...plan,
    site: { ...site, via: cluster.nodes.find(({ record }) => record === plan.via?.record) },
    marks: [...findings.marks].filter(([, { labels, taints }]) => Object.keys(labels).length + taints.length > 0),
    wiped: wipedAmong(cluster, findings),
  };
}

function stateAfter({ steps, obstacle }: Plan): State {
  if (steps.length) return stepState(steps, 0);
  return obstacle ? stateFor(obstacle) : reconciling('Verifying', 'The cluster matches its spec.');
}

function wipedAmong({ leaving }: Cluster, { facts }: Findings): string[] {
  return leaving.map(({ record }) => record).filter((record) => facts.hosts.get(record)?.holds === 'nothing');
}
