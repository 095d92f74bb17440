import { transitionsOf } from '../../features/render.js';
import type { Difference } from '../../node/diff.js';
import { isRepairedAtOnce, namesOfDifferences, type RepairExtent } from '../../node/repair.js';
import { digestsOn, type HashedSettings } from '../state/hashes.js';
import type { NodeRef, Observed } from '../state/observed.js';
import { nodesIn, type Step } from '../steps/index.js';
import { isAsAdopted } from './adoption.js';
import type { ClusterState } from './cluster-state.js';
import type { Draft } from './draft.js';
import { nodesOf, type Joined } from './roster.js';

/** A host that is on its way to other settings is meant to differ. */
export function hostRepair(members: Joined[], chosen: HashedSettings, extent: RepairExtent): Step<'repairHost'> {
  const drifted = members
    .filter(({ node, host }) => host.preparation === digestsOn(chosen, node.name).host)
    .filter(({ host }) => !host.changes.some(({ component }) => component === 'host'))
    .map((member) => ({
      ...member,
      drift: member.host.differences?.filter((each) => isRepairedAtOnce(each, extent)) ?? [],
    }))
    .filter(({ drift }) => drift.length > 0);
  const drift = namesOfDifferences(drifted.flatMap((each) => each.drift)).slice(0, 20);
  return { kind: 'repairHost', nodes: nodesOf(drifted), drift, extent };
}

/** An edit of what no process reads, such as a file that no setting names, needs no gate. */
export function planUngatedEdits(draft: Draft, { members, accepted }: ClusterState, chosen: HashedSettings): void {
  const transitions = transitionsOf(accepted.settings, chosen.settings, ({ component }) => component === undefined);
  const edited = members.filter(({ node }) => transitions(node).items.some((item) => item.kind === 'file'));
  const paths = edited.flatMap(({ node }) =>
    transitions(node).items.flatMap((item) => (item.kind === 'file' ? item.path : [])),
  );
  draft.add('addOns', {
    kind: 'repairHost',
    nodes: nodesOf(edited),
    drift: [...new Set(paths)].slice(0, 20),
    extent: 'all',
  });
}

/** The ordinary repairs, and the baseline of a node that has none yet. An adopted cluster stays as its owner has it. */
export function planUpkeep(draft: Draft, clusterState: ClusterState, chosen: HashedSettings): void {
  const { members, goal } = clusterState;
  const isEdited = ({ host }: Joined): boolean => host.differences?.some(({ isInherited }) => !isInherited) === true;
  const mayRepair = !isAsAdopted(clusterState) || (goal.allowed.has('repairDrift') && members.some(isEdited));
  if (mayRepair) draft.add('upkeep', hostRepair(members, chosen, 'all'));
  draft.add('keep', { kind: 'noteBaseline', nodes: nodesOf(members.filter(({ host }) => host.lacksBaseline)) });
}

/** Whether a step writes the file that has this difference. */
function overwrites(step: Step, { component, repair, subject }: Difference): boolean {
  if (step.kind === 'repairHost') return isRepairedAtOnce({ repair }, step.extent);
  if (step.kind === 'changeNode') return component === step.component && (repair !== 'onRequest' || step.repairsDrift);
  if (repair === 'onRequest') return false;
  if (step.kind === 'runKubeadmUpgrade' && component === 'controlPlane') return true;
  const upgrades =
    step.kind === 'runKubeadmUpgrade' ||
    step.kind === 'upgradeKubelet' ||
    (step.kind === 'patchNodes' && step.nodes.some(({ tasks }) => tasks.includes('kubelet')));
  return upgrades && (subject === 'kubelet' || subject === 'containerd');
}

/** The hand edits in files that these steps would overwrite. */
export function handEditsLostBy(steps: Step[], { hosts }: Observed): { node: NodeRef; differences: Difference[] }[] {
  const lost = new Map<string, { node: NodeRef; differences: Difference[] }>();
  for (const step of steps) {
    for (const { name, record, controlPlane } of nodesIn(step)) {
      const earlier = lost.get(record)?.differences ?? [];
      const differences = (hosts.get(record)?.differences ?? []).filter(
        (each) =>
          earlier.includes(each) || (each.path && !each.isInherited && !each.isAbsent && overwrites(step, each)),
      );
      if (differences.length) lost.set(record, { node: { name, record, controlPlane }, differences });
    }
  }
  return [...lost.values()];
}

/** Goes first in the plan, since a hand edit may be someone's fix that they want back. */
export function savesFor(steps: Step[], observed: Observed): Step<'saveHandEdits'>[] {
  return handEditsLostBy(steps, observed).map(({ node, differences }) => ({
    kind: 'saveHandEdits',
    node,
    paths: [...new Set(differences.flatMap(({ path }) => path ?? []))],
  }));
}
