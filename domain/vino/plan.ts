import { Allocator } from '../ipam/allocator.js';
import { isReady, type DaemonSet, type KubeNode } from '../resource/builtin.js';
import { digestOf } from '../resource/names.js';
import { keyOf } from '../resource/object.js';
import { Problem, stalled, waiting } from '../resource/problem.js';
import { count } from '../resource/text.js';
import { allocateHosts, bmhOfKey } from './addresses.js';
import { builderAnnotation } from './builder-annotation.js';
import { builderRun, isUpToDate } from './builders.js';
import { builderDaemonSet, ownsDaemonSet, updatedDaemonSet } from './daemon-set.js';
import type { VinoFacts } from './facts.js';
import { claimOn, isClaimedBy, withBuilderRun, withVms, type HostClaim } from './host-claim.js';
import { planHost } from './host-plan.js';
import { membershipOf, selects } from './membership.js';
import { BUILDER_ANNOTATION, bmhName } from './names.js';
import { networkDataRenderer, type NetworkDataRenderer } from './network-data.js';
import { VINO_STEPS, type VinoObstacle, type Stage, type VinoStep } from './outcome.js';
import { planPublication, type VmWrites } from './publication.js';
import { findSurplus, type Surplus } from './surplus.js';
import type { ValidVino } from './validation.js';

/** What can be done now, and what stands in the way of the rest. Each step opens the way for more. */
export interface VinoPlan {
  /** As it should be, if the stored one is not. */
  daemonSet?: DaemonSet;
  newNodes: string[];
  /** The change to the pools, if they need one. */
  allocation?: (allocator: Allocator) => unknown;
  annotations: { host: string; text: string; vms: string[] }[];
  publications: { host: string; writes: VmWrites[] }[];
  surplus?: Surplus;
  surplusDaemonSet?: DaemonSet;
  obstacles: VinoObstacle[];
}

type LiveFacts = VinoFacts & { vino: ValidVino };

export function planVino(facts: VinoFacts): VinoPlan {
  const plan: VinoPlan = { newNodes: [], annotations: [], publications: [], obstacles: [] };
  const { vino } = facts;
  if (vino && !attempt(plan, 'DaemonSetReady', undefined, () => planDaemonSet(plan, { ...facts, vino }))) return plan;
  attempt(plan, 'BMHReady', undefined, () => (vino ? planHosts(plan, { ...facts, vino }) : planDeletion(plan, facts)));
  return plan;
}

export function stepsIn(plan: VinoPlan): VinoStep[] {
  const needs: Record<VinoStep, unknown> = {
    applyDaemonSet: plan.daemonSet,
    claimNodes: plan.newNodes.length,
    allocateAddresses: plan.allocation,
    annotateNodes: plan.annotations.length,
    publishVms: plan.publications.length,
    deleteSurplusHosts: plan.surplus?.hosts.length,
    deleteSurplusSecrets: plan.surplus?.secrets.length,
    releaseNodes: plan.surplus?.nodes.length,
    deleteDaemonSet: plan.surplusDaemonSet,
    releaseAddresses: plan.surplus?.entries.length,
  };
  return VINO_STEPS.filter((step) => needs[step]);
}

function planDaemonSet(plan: VinoPlan, { vino, daemonSetTemplate, runtimeNamespace, daemonSet }: LiveFacts): void {
  const wanted = builderDaemonSet(vino, daemonSetTemplate, runtimeNamespace);
  if (updatedDaemonSet(vino, wanted, daemonSet)) plan.daemonSet = wanted;
}

function planHosts(plan: VinoPlan, facts: LiveFacts): void {
  const { vino } = facts;
  const members = planMembers(plan, facts);
  for (const host of members) {
    const wait = builderWait(facts, host);
    if (wait) hinder(plan, 'DaemonSetReady', host, wait);
  }
  const claims = claimsOf(facts);
  const refusals = planAllocation(plan, facts, claims, (allocator) => allocateHosts(allocator, vino, members));

  const allocator = new Allocator(facts.pools, facts.runtimeNamespace);
  const render = networkDataRenderer(vino, facts.templates);
  for (const host of members) {
    const [node, claim, refusal] = [facts.nodes.get(host), claims.get(host), refusals.get(host)];
    if (refusal) hinder(plan, 'BMHReady', host, refusal);
    else if (node && claim) {
      attempt(plan, 'BMHReady', host, () =>
        planMember(plan, facts, { node, claim, allocator, render, hostCount: members.length }),
      );
    }
  }

  const unsettled = new Set(plan.obstacles.map(({ host }) => host));
  const settled = new Set(members.filter((host) => !unsettled.has(host)));
  planSurplus(plan, findSurplus(facts, allocator, { claims, members: new Set(members), settled }));
}

function planMembers(plan: VinoPlan, facts: LiveFacts): string[] {
  const { members, newcomers, unscheduled, gatherMs } = membershipOf(
    facts.vino,
    { ...facts, nodes: [...facts.nodes.values()] },
    facts.now,
  );
  const wait = (message: string, host?: string): void =>
    hinder(plan, 'DaemonSetReady', host, waiting('WaitingForBuilder', message, gatherMs || undefined));
  if (unscheduled > 0) wait(`Waiting for ${count(unscheduled, 'builder pod')} to be scheduled.`);
  else if (members.length + newcomers.length === 0) {
    wait('Waiting for a host: no node matches nodeSelector and can run the builder.');
  }
  for (const host of newcomers) {
    attempt(plan, 'BMHReady', host, () => {
      const node = facts.nodes.get(host);
      const rival = node && claimOn(node)?.vino;
      if (rival)
        throw stalled(
          'HostTaken',
          `The host belongs to Vino ${rival}. Change nodeSelector so that one Vino selects it.`,
        );
      if (gatherMs > 0) return;
      plan.newNodes.push(host);
      wait('The host is joining.', host);
    });
  }
  return members;
}

function builderWait({ pods, daemonSet, revisions }: VinoFacts, host: string): Problem | undefined {
  const pod = pods.get(host);
  if (!pod || !daemonSet) return waiting('WaitingForBuilder', 'Waiting for a builder pod.');
  if (!isUpToDate(pod, daemonSet, revisions))
    return waiting('WaitingForBuilder', 'Waiting for the builder pod to be replaced.');
  return isReady(pod) ? undefined : waiting('WaitingForBuilder', 'Waiting for the builder pod to be ready.');
}

interface Member {
  node: KubeNode;
  claim: HostClaim;
  allocator: Allocator;
  render: NetworkDataRenderer;
  hostCount: number;
}

/** A builder is ready only once it has read its annotation, so that is written first, whatever else is amiss. */
function planMember(plan: VinoPlan, facts: LiveFacts, { node, claim, allocator, render, hostCount }: Member): void {
  const host = node.metadata.name;
  const hostPlan = planHost(facts.vino, node, allocator);
  const text = builderAnnotation(facts.vino.spec, hostPlan, hostCount);
  const vms = hostPlan.vms.map(({ name }) => name);
  const nextClaim = withBuilderRun(withVms(claim, vms), builderRun(facts.pods.get(host)));
  if (text !== node.metadata.annotations?.[BUILDER_ANNOTATION] || digestOf(nextClaim) !== digestOf(claim)) {
    plan.annotations.push({ host, text, vms });
    hinder(plan, 'BMHReady', host, waiting('Progressing', "Writing the builder's annotation."));
  }

  const { writes, waits } = planPublication(facts, { node, claim, plan: hostPlan }, render);
  const awaitsBuilder = builderWait(facts, host) !== undefined;
  for (const wait of waits) if (!awaitsBuilder || wait.reason !== 'Progressing') hinder(plan, 'BMHReady', host, wait);
  if (writes.length === 0 || awaitsBuilder) return;
  plan.publications.push({ host, writes });
  hinder(plan, 'BMHReady', host, waiting('Progressing', 'Writing Secrets and BareMetalHosts.'));
}

function planDeletion(plan: VinoPlan, facts: VinoFacts): void {
  const daemonSet = facts.daemonSet && ownsDaemonSet(facts.name, facts.daemonSet) ? facts.daemonSet : undefined;
  // ViNO may have made this Vino's objects, and no pass may have marked them since. What is marked can be found again.
  for (const [host, node] of facts.nodes) {
    const isServed = facts.pods.has(host) || selects(daemonSet?.spec?.template.spec?.nodeSelector, node);
    if (isServed && node.metadata.annotations?.[BUILDER_ANNOTATION] && !claimOn(node)) plan.newNodes.push(host);
  }
  const claims = claimsOf(facts);
  planAllocation(plan, facts, claims, () => undefined);
  if (plan.newNodes.length > 0 || plan.allocation) return;

  const none = new Set<string>();
  const surplus = findSurplus(facts, new Allocator(facts.pools, facts.runtimeNamespace), {
    claims,
    members: none,
    settled: none,
  });
  planSurplus(plan, surplus);
  if (surplus.isEmpty && !daemonSet?.metadata.deletionTimestamp) plan.surplusDaemonSet = daemonSet;
}

function planSurplus(plan: VinoPlan, surplus: Surplus): void {
  plan.surplus = surplus;
  plan.obstacles.push(...surplus.obstacles);
}

/** Tries the change on a copy of the pools, to see whether it is one. */
function planAllocation<T>(
  plan: VinoPlan,
  facts: VinoFacts,
  claims: Map<string, HostClaim>,
  allocate: (allocator: Allocator) => T,
): T {
  const change = (allocator: Allocator): T => {
    for (const [host, { vms = [] }] of claims) {
      const names = new Set<string | undefined>(vms.map((vm) => bmhName(facts.name, host, vm)));
      allocator.adopt({ vino: keyOf(facts.name), host }, (key) => names.has(bmhOfKey(key)));
    }
    return allocate(allocator);
  };
  const trial = new Allocator(facts.pools, facts.runtimeNamespace);
  const result = change(trial);
  if (trial.changedPools().length > 0) plan.allocation = change;
  return result;
}

function claimsOf({ name, nodes }: VinoFacts): Map<string, HostClaim> {
  const claimed = [...nodes].filter(([, node]) => isClaimedBy(name, node));
  return new Map(claimed.map(([host, node]) => [host, claimOn(node) ?? { vino: keyOf(name) }]));
}

function hinder(plan: VinoPlan, stage: Stage, host: string | undefined, problem: Problem): void {
  plan.obstacles.push({ ...problem.toObstacle(), stage, host });
}

function attempt(plan: VinoPlan, stage: Stage, host: string | undefined, work: () => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    hinder(plan, stage, host, error);
    return false;
  }
}
