import type { Obstacle } from '../../resource/problem.js';
import type { SettingsRecord } from '../state/accepted.js';
import type { NodeRef } from '../state/observed.js';
import type { Component } from '../gate/node-health.js';
import type { RepairExtent } from '../preparation.js';
import type { Target } from '../state/hashes.js';

/** What may need a node to be drained. All that a node has of these share one drain. */
export type Task = 'containerd' | 'patch' | 'kubelet' | 'reboot';

/** What each kind of step is given. `alone` marks the only master, whose restart takes the API down. */
interface StepInputs {
  prepare: { nodes: NodeRef[] };
  init: { node: NodeRef };
  publishKubeconfig: object;
  /** `nodes` are all of the spec's, since each is checked before any is written to. */
  adopt: { nodes: NodeRef[] };
  joinMaster: { node: NodeRef };
  joinWorkers: { nodes: NodeRef[] };
  route: { nodes: NodeRef[] };
  syncFiles: { nodes: NodeRef[] };
  applyManifests: object;
  installChart: { name: string };
  awaitChart: { name: string };
  uninstallChart: { name: string };
  addKubeProxy: object;
  removeKubeProxy: object;
  shareKey: { nodes: NodeRef[]; key: string };
  rewriteSecrets: object;
  purgeEtcd: { nodes: NodeRef[]; key: string };
  mark: { nodes: NodeRef[] };
  verify: { nodes: NodeRef[]; dns: boolean };
  /** `peers` have shown already that their pods can talk. */
  checkPodTraffic: { nodes: NodeRef[]; peers: NodeRef[]; dns: boolean };

  drain: { node: NodeRef };
  uncordon: { node: NodeRef };
  dropMember: { id: string; name: string };
  reset: { node: NodeRef; release: boolean };
  deleteNode: { node: NodeRef };

  /** With `accepts` the target's settings become the accepted ones. With `checksHealth`, only if nothing got worse. */
  record: { nodes: NodeRef[]; accepts: boolean; checksHealth?: boolean } & Omit<SettingsRecord, 'accepted'>;
  /** `mends` is for nodes that are unwell already. Such a one is `judged` only if no other has tried the change. */
  change: {
    nodes: NodeRef[];
    component: Component;
    settings: string[];
    mends: boolean;
    judged: boolean;
    alone: boolean;
  };
  publishSettings: object;
  settle: { nodes: NodeRef[] };
  /** Without `restores`, the kept files are only dropped. */
  putBack: { node: NodeRef; component: Component; restores: boolean };
  endKubeProxyChange: { keeps: boolean };

  /** It `waits` for the node unless other masters are needed to bring the API back. */
  rewriteManifests: { node: NodeRef; pods: string[]; waits: boolean };
  repairHost: { nodes: NodeRef[]; drift: string[]; extent: RepairExtent };
  registerAgain: { node: NodeRef };
  renewCertificates: { node: NodeRef; alone: boolean; mends: boolean };

  snapshot: { version: string; prunes: boolean };
  upgradeControlPlane: { node: NodeRef; version: string; alone: boolean };
  upgradeKubelets: { nodes: NodeRef[]; version: string; drain: boolean; onlyWaits?: boolean };
  /** A node with nothing to install is left undisturbed. The first that has something `snapshots` etcd. */
  patchNodes: { nodes: (NodeRef & { tasks: Task[] })[]; drain: boolean; snapshots: boolean };
  /** With `askedAt` the node's reboot has been asked for. */
  finishPatch: { node: NodeRef; askedAt?: number };

  unpackBackup: { node: NodeRef; request: string };
  restore: { node: NodeRef; request: string };
}

export type StepKind = keyof StepInputs;
export type Step<K extends StepKind = StepKind> = { [Kind in K]: { kind: Kind } & StepInputs[Kind] }[K];

const DEPARTURE = ['drain', 'dropMember', 'reset', 'deleteNode'] as const;

/** The kinds of step in each phase. The workflow's runbook calls the phases in this order. */
export const PHASES = {
  restore: ['prepare', 'unpackBackup', 'reset', 'restore', 'publishKubeconfig'],
  undo: ['record', 'putBack', 'endKubeProxyChange'],
  renew: ['renewCertificates'],
  repair: ['repairHost', 'rewriteManifests', 'registerAgain', 'finishPatch'],
  install: ['adopt', 'reset', 'prepare', 'patchNodes', 'init', 'publishKubeconfig'],
  clear: [...DEPARTURE, 'uncordon'],
  settings: ['record', 'shareKey', 'change', 'addKubeProxy', 'publishSettings', 'endKubeProxyChange', 'settle'],
  upgrade: ['snapshot', 'upgradeControlPlane', 'upgradeKubelets', 'patchNodes'],
  join: ['publishKubeconfig', 'prepare', 'patchNodes', 'joinMaster', 'joinWorkers'],
  addOns: ['route', 'syncFiles', 'applyManifests', 'mark'],
  charts: ['installChart', 'awaitChart', 'uninstallChart', 'removeKubeProxy'],
  verify: ['verify', 'checkPodTraffic'],
  remove: [...DEPARTURE, 'route'],
  encrypt: ['rewriteSecrets', 'purgeEtcd'],
  upkeep: ['repairHost', 'awaitChart'],
} as const satisfies Record<string, readonly StepKind[]>;

export type Phase = keyof typeof PHASES;
export type KindIn<P extends Phase> = (typeof PHASES)[P][number];
export type Phases = { [P in Phase]?: Step<KindIn<P>>[] };

export interface Plan {
  phases: Phases;
  target: Target;
  /** The master through which the steps reach the cluster, and the one with the newest accepted settings. */
  via?: NodeRef;
  keeper?: NodeRef;
  knownFaults: string[];
  /** What comes next depends on how these steps end. */
  isPartial?: boolean;
  /** What still stands between the cluster and its spec once the steps are done. */
  obstacle?: Obstacle;
}

export function stepsIn({ phases }: Pick<Plan, 'phases'>): Step[] {
  return (Object.keys(PHASES) as Phase[]).flatMap((phase): Step[] => phases[phase] ?? []);
}

/** Any beginning of a plan is safe, since a crash may end the work after any step. */
export function firstSteps({ phases }: Pick<Plan, 'phases'>, most: number): Phases {
  let left = most;
  const kept = (Object.keys(PHASES) as Phase[]).map((phase) => {
    const steps = (phases[phase] ?? []).slice(0, left);
    left -= steps.length;
    return [phase, steps] as const;
  });
  return Object.fromEntries(kept.filter(([, steps]) => steps.length > 0));
}
