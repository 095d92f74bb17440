import { readPlan } from '../activities/installers/read-plan.js';
import { freshReader, listJobPods } from '../activities/kud/read-objects.js';
import type { KubeApi } from '../adapters/kubernetes/api.js';
import type { SourceManifest } from '../domain/manifests/index.js';
import { claimedRecord } from '../domain/provisioning/hosts/records.js';
import { describeHost } from '../domain/hosts/identity.js';
import { isVirtletCluster } from '../domain/provisioning/parse.js';
import { stepOf, summariesOf, type ProvisioningPlan } from '../domain/provisioning/plan-types.js';
import { firstObstacle } from '../domain/provisioning/outcome.js';
import { PROVISIONINGS, type Provisioning } from '../domain/provisioning/schema.js';
import { keyOf } from '../domain/resource/object.js';
import { Problem } from '../domain/resource/problem.js';
import { placeManifests } from './apply.js';
import { INSTALLER_PREVIEWS, type Preview } from './installer-previews.js';
import type { Session } from './session.js';
import { takeSnapshot, type Snapshot } from './snapshot.js';
import type { NodeReport } from './status.js';

export interface PlannedObject {
  kind: string;
  namespace?: string;
  name: string;
  isNew: boolean;
  /** The rest is there for a Provisioning. */
  nodes?: (NodeReport & { host?: string })[];
  /** The summaries that the steps will have in the Web UI. */
  steps?: string[];
  /** What would keep the cluster from being Ready, and whether it would end by itself. */
  obstacle?: { reason: string; message: string; needsAPerson: boolean };
}

export interface PlanResult {
  objects: PlannedObject[];
  warnings: string[];
}

/** What applying the manifests would do. It only reads. */
export async function planManifests(session: Session, manifests: SourceManifest[]): Promise<PlanResult> {
  const placed = await placeManifests(session, manifests);
  const drafts = placed.map(({ object }) => object);
  const snapshot = await takeSnapshot(session, drafts, drafts.some(isVirtletCluster));
  const objects: PlannedObject[] = [];
  const warnings: string[] = [];
  for (const { type, object } of placed) {
    const { namespace, name } = object.metadata;
    const isNew = (await session.api.get(type, object.metadata)) === undefined;
    const provisioning = type.kind === PROVISIONINGS.kind ? snapshot.provisionings.get(object.metadata) : undefined;
    const previewed = provisioning && (await preview(provisioning, snapshot));
    objects.push({ kind: type.kind, namespace, name, isNew, ...previewed?.object });
    for (const warning of previewed?.warnings ?? [])
      warnings.push(`${type.kind} ${keyOf(object.metadata)}: ${warning}`);
  }
  return { objects, warnings: [...snapshot.warnings, ...warnings] };
}

async function preview(
  provisioning: Provisioning,
  snapshot: Snapshot,
): Promise<{ object: Partial<PlannedObject>; warnings: string[] }> {
  const { api, inventory, claims, isolateNamespaces, records } = snapshot;
  const reader = freshReader(api, { secret: snapshot.secret, recentPodsOfJob: (job) => listJobPods(api, job) });
  const plan = await readPlan(provisioning, { inventory, claims, reader, isolateNamespaces, canRunPods: true });
  const { cluster, findings } = plan;

  // The next Provisioning in the same files must find these hosts taken.
  for (const node of cluster?.nodes ?? []) {
    const record = cluster && claimedRecord(claims.record(node.record), cluster, node);
    if (record) records.put(record);
  }
  const nodes = cluster
    ? [...cluster.nodes, ...cluster.leaving]
    : (findings?.nodes ?? provisioning.status?.nodes ?? []);
  const { lines, warnings, obstacle } = await walkThrough(plan, provisioning, api);
  const object = {
    nodes: nodes.map(({ name, roles, state, mac, address, addressSource, host, message }) => {
      return { name, roles, state, mac, address, addressSource, host: host && describeHost(host), message };
    }),
    steps: lines,
    obstacle: obstacle && {
      reason: obstacle.reason,
      message: obstacle.message,
      needsAPerson: obstacle.remedy === 'stall',
    },
  };
  return { object, warnings: [...(stepOf(plan, 'claimHosts')?.warnings ?? []), ...warnings] };
}

/** The plan's steps with the installer's own in their place, up to whatever would stop them. */
async function walkThrough(plan: ProvisioningPlan, provisioning: Provisioning, api: KubeApi): Promise<Preview> {
  const { cluster, isDeleting, steps } = plan;
  const step = stepOf(plan, 'runInstaller');
  if (!step || !cluster || isDeleting) return { lines: summariesOf(steps), warnings: [], obstacle: plan.obstacle };

  const installer = await INSTALLER_PREVIEWS[cluster.installer](api, provisioning, cluster, step.steps).catch(
    asPreview,
  );
  const obstacle = firstObstacle(plan.obstacle, installer.obstacle);
  const [before, after] = [steps.slice(0, steps.indexOf(step)), steps.slice(steps.indexOf(step) + 1)];
  const lines = [...summariesOf(before), ...installer.lines, ...(obstacle ? [] : summariesOf(after))];
  return { lines, warnings: installer.warnings, obstacle };
}

/** What stops one cluster is part of its plan, and does not hide the plans of the others. */
function asPreview(error: unknown): Preview {
  if (!(error instanceof Problem)) throw error;
  return { lines: [], warnings: [], obstacle: error.toObstacle() };
}
