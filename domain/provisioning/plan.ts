import { refuseKubeadmChange } from '../kubeadm/check.js';
import { digestOf } from '../resource/names.js';
import { revisionOf } from '../resource/object.js';
import { stalled, type Obstacle } from '../resource/problem.js';
import { count, listSome } from '../resource/text.js';
import { invalidSpec } from '../resource/validation.js';
import { holdsName, refuseRenaming, refuseSharedName } from './cluster-name.js';
import { addressConfigMapName, isClaimed, PROVISIONING_FINALIZER, type Cluster, type ClusterNode } from './cluster.js';
import type { ProvisioningFacts } from './facts.js';
import { obstacleFor, placeNodes, type Placement } from './hosts/placement.js';
import { claimedRecord, releaseOf } from './hosts/records.js';
import { decideRun, planKud, recordedRun, type KudDecision } from '../kud/plan.js';
import { withNodeState } from './node-states.js';
import { addressConfigMap, macConfigMap, matchesContent, refuseForeign } from './objects.js';
import { checkProvisioning, type ParsedProvisioning } from './parse.js';
import { planRemoval, strayClaims } from './plan-removal.js';
import type { Findings, ProvisioningPlan, ProvisioningStep } from './plan-types.js';
import { openRequests } from './requests.js';
import { PROVISIONINGS, type KudRun, type NodeStatus } from './schema.js';

type Work = Pick<ProvisioningPlan, 'cluster' | 'steps' | 'obstacle' | 'findings'>;

/** What stands between a Provisioning and Ready. The workflow runs these steps, and `metalflow plan` prints them. */
export function planProvisioning(facts: ProvisioningFacts): ProvisioningPlan {
  const { provisioning, claims } = facts;
  if (provisioning.metadata.deletionTimestamp) return planRemoval(facts);

  // How the installer ended is written down whatever else is wrong, so that the result cannot be lost.
  const run = recordedRun(facts);
  const conclude = (work: Work, register?: ProvisioningPlan['register']): ProvisioningPlan => ({
    revision: revisionOf(PROVISIONINGS, provisioning),
    isDeleting: false,
    register,
    ...work,
    findings: unrecorded({ kud: run, ...work.findings }, facts),
  });

  const checked = checkProvisioning(provisioning);
  if (!checked.ok) return conclude(blocked(invalidSpec(checked.issues).toObstacle(), facts));
  const parsed = checked.value;
  const refusal = refuseRenaming(provisioning, parsed) ?? refuseSharedName(provisioning, parsed, claims);
  if (refusal) return conclude(blocked(refusal.toObstacle(), facts));

  const work = planWork(parsed, run, facts);
  const isRegistered =
    holdsName(provisioning, parsed) && provisioning.metadata.finalizers?.includes(PROVISIONING_FINALIZER);
  const register = isRegistered ? undefined : { name: parsed.cluster, installer: parsed.installer };
  return conclude(parsed.spec.suspend ? suspended(work, facts) : work, register);
}

function planWork(parsed: ParsedProvisioning, run: KudRun | undefined, facts: ProvisioningFacts): Work {
  const placement = placeNodes({ ...facts, parsed });
  const faults = [...placement.faults];
  const waitForHosts = (obstacle: Obstacle): Work => ({
    ...blocked(obstacle, facts),
    findings: { nodes: whileWaiting(placement, parsed, run, facts) },
  });
  const hostObstacle = obstacleFor(parsed.cluster, faults);
  const isBlocking = placement.unplaced.length > 0 || faults.some(([, { reason }]) => reason === 'DuplicateHost');
  if (hostObstacle && isBlocking) return waitForHosts(hostObstacle);

  const { cluster, decision } = toCluster(parsed, placement, run, facts);
  // KUD works on every node at once. An installed cluster, and kubeadm, can do without one for a while.
  if (hostObstacle && decision?.run.phase === 'Pending') return waitForHosts(hostObstacle);
  const refusal =
    refuseObjects(cluster, facts) ?? refuseKubeadmChange(parsed.spec, cluster, facts.provisioning.status ?? {});
  if (refusal) return blocked(refusal, facts);

  const steps = [...planUndo(facts, [...cluster.nodes, ...cluster.leaving]), ...planClaims(cluster, placement, facts)];
  const findings: Findings = steps.some(({ action }) => action === 'claimHosts')
    ? {}
    : { nodes: [...cluster.nodes, ...cluster.leaving] };
  if (decision) {
    const kud = planKud(cluster, parsed, decision, facts);
    steps.push(...kud.steps);
    // A retry of a run that has not failed is spent, or it would undo the next stall unasked.
    if (decision.run.phase !== 'Pending' && !decision.isAdopted) findings.requests = openRequests(facts.provisioning);
    if (kud.failure) return { cluster, steps, findings, obstacle: kud.failure.toObstacle() };
  } else
    steps.push({
      action: 'runKubeadm',
      summary: `Bring Kubernetes on ${count(cluster.nodes.length, 'node')} in line with the spec`,
    });
  return { cluster, findings, steps: [...steps, ...planHandOver(cluster, facts)] };
}

function toCluster(
  parsed: ParsedProvisioning,
  placement: Placement,
  run: KudRun | undefined,
  facts: ProvisioningFacts,
): { cluster: Cluster; decision?: KudDecision } {
  const { cluster: name, installer, spec } = parsed;
  const revision = revisionOf(PROVISIONINGS, facts.provisioning);
  const nodes = placement.nodes.map((node) =>
    placement.faults.has(node.name) ? node : withNodeState(node, installer, run),
  );
  const cluster: Cluster = { revision, name, installer, ssh: spec.ssh, nodes, leaving: placement.leaving };
  const decision = installer === 'kud' ? decideRun(cluster, parsed, facts) : undefined;
  const version = String(decision?.run.generation ?? revision.generation);
  const labels = { ...facts.provisioning.metadata.labels, cluster: name, 'provisioning-version': version };
  return { cluster: { ...cluster, labels }, decision };
}

function heldNodes({ provisioning }: ProvisioningFacts): ClusterNode[] {
  return (provisioning.status?.nodes ?? []).filter(isClaimed);
}

/** A cluster that cannot go on keeps the hosts that it had, and no others. */
function blocked(obstacle: Obstacle, facts: ProvisioningFacts): Work {
  return { steps: planUndo(facts, heldNodes(facts)), obstacle };
}

function suspended(work: Work, facts: ProvisioningFacts): Work {
  if (work.steps.length === 0 && !work.obstacle) return work;
  const obstacle = stalled(
    'Suspended',
    'spec.suspend is true, so no step starts. Set it to false to go on.',
  ).toObstacle();
  return blocked(obstacle, facts);
}

/** The claims as they were, beside what each new node has found or is waiting for. */
function whileWaiting(
  placement: Placement,
  { nodes, installer }: ParsedProvisioning,
  run: KudRun | undefined,
  facts: ProvisioningFacts,
): NodeStatus[] {
  const now = new Map<string, NodeStatus>([...placement.nodes, ...placement.unplaced].map((node) => [node.name, node]));
  const held = heldNodes(facts).map((node) => {
    const placed = now.get(node.name);
    if (placed?.record !== node.record || !isClaimed(placed)) return node;
    const kept = { ...placed, roles: node.roles, locator: node.locator };
    return placement.faults.has(node.name) ? kept : withNodeState(kept, installer, run);
  });
  const heldNames = new Set(held.map(({ name }) => name));
  const waitingNodes = nodes.flatMap(({ name }) => (heldNames.has(name) ? [] : (now.get(name) ?? [])));
  return [
    ...held,
    ...waitingNodes.map(({ record, locator, installed, ...node }): NodeStatus => ({ ...node, state: 'Waiting' })),
  ];
}

function refuseObjects(cluster: Cluster, { objects }: ProvisioningFacts): Obstacle | undefined {
  const isKud = cluster.installer === 'kud';
  const refusal =
    refuseForeign(objects.macConfigMap, 'ConfigMap', cluster) ??
    refuseForeign(objects.addressConfigMap, 'ConfigMap', cluster) ??
    (isKud
      ? (refuseForeign(objects.inventorySecret, 'Secret', cluster) ?? refuseForeign(objects.job, 'Job', cluster))
      : undefined);
  return refusal?.toObstacle();
}

function planUndo(facts: ProvisioningFacts, nodes: NodeStatus[]): ProvisioningStep[] {
  const releases = strayClaims(facts, nodes);
  return releases.length
    ? [{ action: 'undoClaims', summary: `Give back ${count(releases.length, 'half-claimed host')}`, releases }]
    : [];
}

function planClaims(cluster: Cluster, { shortfalls }: Placement, facts: ProvisioningFacts): ProvisioningStep[] {
  const { claims, inventory, objects } = facts;
  const held = new Set(heldNodes(facts).map(({ record }) => record));
  const lacksMark = ({ host }: ClusterNode): boolean =>
    host?.kind === 'BareMetalHost' && inventory.host(host)?.consumer?.uid !== cluster.revision.uid;
  const isUnclaimed = (node: ClusterNode): boolean =>
    !held.has(node.record) || claimedRecord(claims.record(node.record), cluster, node) !== undefined || lacksMark(node);
  const unclaimed = cluster.nodes.filter((node) => node.state !== 'Unavailable' && isUnclaimed(node));
  if (unclaimed.length === 0 && matchesContent(objects.macConfigMap, macConfigMap(cluster))) return [];

  const fresh = unclaimed.filter(({ record }) => !held.has(record));
  const names = listSome(fresh.map(({ name }) => name));
  const warnings = fresh.flatMap(({ name }) =>
    shortfalls.has(name) ? `${cluster.name}/${name}: ${shortfalls.get(name)}` : [],
  );
  const summary = fresh.length
    ? `Claim ${count(fresh.length, 'host')} for ${names}`
    : 'Bring the claims and the MAC ConfigMap up to date';
  return [{ action: 'claimHosts', summary, warnings: warnings.slice(0, 10) }];
}

function planHandOver(cluster: Cluster, { objects }: ProvisioningFacts): ProvisioningStep[] {
  const steps: ProvisioningStep[] = [];
  const awaitsKubeadm =
    cluster.installer === 'kubeadm' && cluster.nodes.some(({ state }) => state !== 'Ready' && state !== 'Unavailable');
  if (awaitsKubeadm || !matchesContent(objects.addressConfigMap, addressConfigMap(cluster))) {
    steps.push({
      action: 'publishAddresses',
      summary: `Publish the addresses in ConfigMap ${addressConfigMapName(cluster.name)}`,
    });
  }
  if (cluster.leaving.length) {
    const summary = `Release the ${cluster.leaving.length === 1 ? 'host' : 'hosts'} of ${listSome(cluster.leaving.map(({ name }) => name))}`;
    steps.push({ action: 'releaseHosts', summary, releases: cluster.leaving.map(releaseOf) });
  }
  return steps;
}

/** Only what the status does not say yet. */
function unrecorded(
  { nodes, kud, requests = {} }: Findings,
  { provisioning: { status } }: ProvisioningFacts,
): Findings | undefined {
  const findings: Findings = {
    ...(nodes && digestOf(nodes) !== digestOf(status?.nodes ?? []) && { nodes }),
    ...(kud && digestOf(kud) !== digestOf(status?.kud) && { kud }),
    ...(Object.keys(requests).length > 0 && { requests }),
  };
  return Object.keys(findings).length ? findings : undefined;
}
