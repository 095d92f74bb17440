import type { Obstacle } from '../../resource/problem.js';
import { listSome } from '../../resource/text.js';
import { adoptionRefused } from '../adoption/refusals.js';
import { driftOf } from '../preparation.js';
import type { Draft } from './draft.js';
import { unreachableObstacle } from './refusals.js';
import { nodesOf, reachableAmong } from './roster.js';
import type { Situation } from './cluster-state.js';

/** While any node is still to be adopted, nothing else is planned. False once that is over. */
export function planAdoption(draft: Draft, { goal, facts, unreachable }: Situation): boolean {
  const { adopt } = goal.settings;
  const due = reachableAmong(goal.nodes, facts).filter(({ host }) => host.awaitsAdoption);
  if (!adopt || (facts.identity && due.length === 0)) return false;
  draft.stopAt(goal.refusal ?? unreachableObstacle(unreachable, facts));
  if (goal.awaitsHosts) return true;
  if (due.length === 0) draft.stopAt(nothingToAdopt(adopt.identity));
  draft.add('install', { kind: 'adopt', nodes: nodesOf(reachableAmong(goal.nodes, facts)) });
  draft.isPartial = true;
  return true;
}

function nothingToAdopt(identity: string): Obstacle {
  return adoptionRefused([
    `No host of the spec holds the cluster whose CA is ${identity}. Check the addresses, and take spec.kubeadm.adopt.identity from \`metalflow adopt\`.`,
  ]);
}

/** An adopted cluster that nothing has disturbed or joined yet. Its hosts are left as their owners have set them up. */
export function isAsAdopted({ members }: Pick<Situation, 'members'>): boolean {
  return members.length > 0 && members.every(({ host }) => host.asAdopted);
}

/** For `plan`. */
export function whatFirstChangeBrings(situation: Situation): string | undefined {
  const { goal, facts, wanted } = situation;
  const hosts = reachableAmong(goal.nodes, facts).map(({ host }) => host);
  if (!isAsAdopted(situation) && !hosts.some(({ awaitsAdoption }) => awaitsAdoption)) return undefined;
  const drift = [
    ...new Set(hosts.flatMap(({ live, holds }) => (live && holds !== 'nothing' ? driftOf(live, wanted, 'all') : []))),
  ];
  const settings = drift.length ? `sets ${listSome(drift, 20)}, with no restart` : 'finds the hosts prepared';
  return `The first change of this adopted cluster also ${settings}. Its first upgrade sets containerd's sandbox image and folder of CNI plugins, and restarts containerd.`;
}
