import { readRevision } from '../../../adapters/kubernetes/lifecycle.js';
import { clusterStateOf } from '../../../domain/kubeadm/plan/cluster-state.js';
import { planCluster } from '../../../domain/kubeadm/plan/index.js';
import { outcomeOf } from '../../../domain/kubeadm/plan/outcome.js';
import { hasRestoreExpired } from '../../../domain/kubeadm/plan/restore.js';
import { stepsInFirstUnit } from '../../../domain/kubeadm/plan/units.js';
import { specSettingsOf } from '../../../domain/kubeadm/state/goal.js';
import { nextCheck, observe } from '../../../domain/kubeadm/status/observations.js';
import { withRest } from '../../../domain/kubeadm/status/offline.js';
import { needsNoLook, requestsOf, specDigest } from '../../../domain/kubeadm/status/settled.js';
import type { StepContext } from '../../../domain/kubeadm/steps/context.js';
import { isListed } from '../../../domain/kubeadm/steps/index.js';
import { firstSteps, stepsIn, type Phases, type Plan } from '../../../domain/kubeadm/steps/plan.js';
import { nodesAtWork, stepState } from '../../../domain/kubeadm/steps/progress.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { isGated } from '../../../domain/provisioning/fleet-schema.js';
import { fleetSpecOf } from '../../../domain/provisioning/fleet-spec.js';
import type { HeldCluster, Outcome } from '../../../domain/provisioning/installer.js';
import type { KubeadmStatus } from '../../../domain/provisioning/kubeadm-schema.js';
import { PROVISIONINGS, type ProvisioningStatus } from '../../../domain/provisioning/schema.js';
import { reconciling, stateFor, stateOf, type State } from '../../../domain/resource/status.js';
import { recordEvent } from '../../status/events.js';
import type { KubeadmContext } from '../context.js';
import { inputsDigest } from '../inputs.js';
import { noteExpedition, withGating } from './gating-status.js';
import { hasNewPermit, holdChange } from './hold-change.js';
import { survey, type Survey } from './survey.js';

/** A payload has a limit. The steps beyond these come with the next plan. */
const MOST_STEPS = 300;

export interface PlannedPass {
  context: StepContext;
  phases: Phases;
  /** The steps in the whole plan, of which `phases` may hold only the first. */
  length: number;
  /** Those of them that have a number. */
  listed?: number;
  /** Where the nodes stand before the steps, and what will be left in the way after them. */
  outcome: Outcome;
}

/** The next plan, or nothing if the status shows that there is no need to look. */
export async function lookAndPlan(clients: KubeadmContext, held: HeldCluster): Promise<PlannedPass | undefined> {
  const { api, status, schedules } = clients;
  const { revision, name, ssh } = held;
  const provisioning = await readRevision(api, PROVISIONINGS, revision);
  const earlier = provisioning.status?.kubeadm;
  const spec = specSettingsOf(provisioning);
  const inputs = await inputsDigest(api.get.bind(api), revision.namespace, name, spec);
  if (earlier?.identity && !held.refusal) await schedules.set(revision, spec.backup?.schedule);
  if (needsNoLook(provisioning, held, inputs, Date.now()) && !(await hasNewPermit(api, provisioning))) return undefined;

  const checking = reconciling('CheckingHosts', 'Looking at the hosts.');
  const read =
    stateOf(provisioning) && earlier
      ? provisioning
      : await status.setState(PROVISIONINGS, revision, checking, undefined, provisioning);
  const found = await survey(clients, provisioning, held);
  const { goal, observed } = found;
  const gating = await holdChange(clients, provisioning, found);
  const plan = planCluster(goal, observed);
  const clusterState = clusterStateOf(goal, observed);
  await noteExpedition(api, provisioning, gating);
  const expiredRestore = hasRestoreExpired(goal, observed) ? goal.restore?.request : undefined;
  if (expiredRestore) {
    const message =
      'The restore did not begin within an hour, and has been dropped. Run `metalflow restore` again if it is still wanted.';
    await recordEvent(api, PROVISIONINGS, revision, { type: 'Warning', reason: 'RestoreExpired', message });
  }

  const steps = stepsIn(plan);
  const { length } = steps;
  const matches = length === 0 && !plan.obstacle && !held.awaitsHosts;
  // A node that is down or has no host yet is not the change's fault.
  const isDone = gating.goes
    ? matches || (length === 0 && !gating.hasDue)
    : matches && gating.tracked.change?.state === 'Installing';
  const obstacle = length === 0 ? withRest(plan.obstacle, observed, Math.random()) : plan.obstacle;
  const isBlank = !observed.identity && ![...observed.hosts.values()].some(({ claimed }) => claimed);
  const record = (stored: ProvisioningStatus): ProvisioningStatus => {
    const kubeadm = {
      ...withRestore(observe(stored.kubeadm ?? {}, clusterState), found),
      ...(expiredRestore && { expiredRestore }),
      ...(matches && { server: `https://${plan.hashes.server}` }),
      digest: matches ? specDigest(provisioning, held) : undefined,
      inputs,
      stepNodes: nodesAtWork(steps[0]),
      // This write comes before any step.
      untouched: (isBlank && length === 0 && (!stored.kubeadm || stored.kubeadm.untouched)) || undefined,
    };
    const requests = { ...stored.requests, ...requestsOf(provisioning) };
    // A site that stays offline writes nothing.
    const keepsCheck = obstacle !== plan.obstacle && Date.parse(stored.nextCheckAt ?? '') > observed.now;
    const nextCheckAt = keepsCheck ? stored.nextCheckAt : kubeadm.identity && nextCheck(kubeadm, observed.now);
    return withGating({ ...stored, kubeadm, requests, nextCheckAt }, provisioning, found, { ...gating, isDone });
  };
  // In one write, so that nobody who waits for a request takes the state before it for its outcome.
  const keepsState =
    length === 0 && (held.awaitsHosts === true || (matches && stateOf(provisioning)?.phase === 'Ready'));
  if (keepsState) await status.update(PROVISIONINGS, revision, record, read);
  else await status.setState(PROVISIONINGS, revision, stateAfter(plan), record, read);

  const nodeOf = (ref?: { record: string }): ClusterNode | undefined =>
    [...held.nodes, ...held.leaving].find((node) => node.record === ref?.record);
  const { hashes, via, recordHolder, knownFaults } = plan;
  const { windowEndsAt } = gating;
  const joined = (earlier?.members ?? []).map((member) => member.record);
  return {
    context: {
      ...hashes,
      revision,
      name,
      ssh,
      identity: observed.identity,
      via: nodeOf(via),
      recordHolder: nodeOf(recordHolder),
      knownFaults,
      isFollowed: (gating.goes && gating.site.rollout !== undefined) || undefined,
      permittedInputs: gating.goes && isGated(fleetSpecOf(provisioning)) ? inputs : undefined,
      windowEndsAt,
    },
    phases: firstSteps(plan, Math.min(MOST_STEPS, windowEndsAt ? stepsInFirstUnit(plan) : Infinity)),
    length,
    listed: steps.filter(isListed).length,
    outcome: { ...outcomeOf(clusterState, joined), obstacle },
  };
}

function withRestore(kubeadm: KubeadmStatus, { goal, observed, seen }: Survey): KubeadmStatus {
  const request = goal.restore?.request;
  const isNews =
    request && kubeadm.lastRestore?.request !== request && seen.some(({ report }) => report.restored === request);
  return isNews ? { ...kubeadm, lastRestore: { at: new Date(observed.now).toISOString(), request } } : kubeadm;
}

function stateAfter(plan: Plan): State {
  const steps = stepsIn(plan);
  if (steps[0]) return stepState(steps[0], { index: 0, length: steps.filter(isListed).length }, plan.obstacle);
  return plan.obstacle ? stateFor(plan.obstacle) : reconciling('Verifying', 'The cluster matches its spec.');
}
