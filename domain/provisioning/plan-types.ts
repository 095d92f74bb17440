import type { ResourceRevision } from '../resource/object.js';
import type { Obstacle } from '../resource/problem.js';
import type { Cluster } from './cluster.js';
import type { Release } from './hosts/records.js';
import type { Requests } from './requests.js';
import type { KudRun, NodeStatus } from './schema.js';

export interface JobName {
  namespace: string;
  name: string;
  uid?: string;
}

/** The inputs of each step beyond the cluster, in the order in which the steps run. */
interface StepInputs {
  undoClaims: { releases: Release[] };
  claimHosts: { warnings: string[] };
  adoptInstall: { run: KudRun; warning?: string };
  /** `next` is absent when the cluster is being deleted. */
  stopInstaller: { jobs: JobName[]; next?: KudRun; requests: Requests; obstacle: Obstacle };
  verifyHosts: object;
  writeInventory: object;
  /** `awaitsQuiet` is set when an edit replaces an earlier run, since more edits may follow. */
  startInstaller: { run: KudRun; requests: Requests; awaitsQuiet: boolean };
  awaitInstaller: { obstacle: Obstacle };
  runKubeadm: object;
  publishAddresses: object;
  removeObjects: object;
  releaseHosts: { releases: Release[] };
}

export type Action = keyof StepInputs;
export type ProvisioningStep<A extends Action = Action> = {
  [Name in A]: { action: Name; summary: string } & StepInputs[Name];
}[A];

/** What has been seen and only needs writing down. */
export interface Findings {
  nodes?: NodeStatus[];
  kud?: KudRun;
  requests?: Requests;
}

export interface ProvisioningPlan {
  revision: ResourceRevision;
  isDeleting: boolean;
  /** Set while the Provisioning lacks its finalizer or its cluster's name. */
  register?: Pick<Cluster, 'name' | 'installer'>;
  findings?: Findings;
  /** Absent until every node has a host. */
  cluster?: Cluster;
  steps: ProvisioningStep[];
  /** What keeps the cluster from being Ready once the steps are done. */
  obstacle?: Obstacle;
}

export function stepOf<A extends Action>({ steps }: ProvisioningPlan, action: A): ProvisioningStep<A> | undefined {
  return (steps as ProvisioningStep<A>[]).find((step) => step.action === action);
}
