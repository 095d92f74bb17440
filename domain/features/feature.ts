import type { NodeContext } from '../node/context.js';
import type { Component, NodeItem } from '../node/items.js';
import type { ConfigMap, Secret } from '../resource/builtin.js';
import type { FieldIssue } from '../resource/validation.js';
import type { z } from '../resource/zod.js';

/**
 * What an edit of a field does to a running cluster.
 * - `fixed`: it is refused.
 * - `held`: it waits for the Rollout and the window, goes through the node gate, and can be rolled back.
 * - `newNodesOnly`: it reaches only the nodes that join later.
 * - `free`: it restarts nothing, and applies at once.
 */
export type Change = 'fixed' | 'held' | 'newNodesOnly' | 'free';

export type Shape = Record<string, z.ZodType>;
export type Output<Fields extends Shape> = z.output<z.ZodObject<Fields>>;
type None = Record<never, never>;

/** A ConfigMap or Secret in the Provisioning's namespace. */
export interface InputRef {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  /** The field of the spec that names it. */
  field: string;
  /** The reason code while it does not exist. The default is ReferenceMissing. */
  missing?: string;
}

/** Gives an input, or throws the problem that it is missing. */
export type ReadInput = (ref: InputRef) => ConfigMap & Secret;

export interface ResolvedInputs<Contents> {
  /** The feature's `state`. */
  state: object;
  /** What goes onto the nodes. It never enters a payload or a status. */
  contents: Contents;
  /** What a program must not be quoted with. */
  secretWords?: string[];
}

export interface Sources<Contents> {
  /** What the inputs hold now. That may be newer than the settings which are rendered. */
  contents?: Contents;
  /** A master's copy of one of the feature's `copies`. */
  copyOf: (path: string) => Buffer | undefined;
}

/** The settings as a Rollout compares them, each nested under its path in the spec. */
export interface HeldValues {
  /** Shown as they are. */
  plain?: object;
  hashed?: object;
  /** Hashes of what Secrets hold, which are hashed again with a key. */
  secret?: object;
}

/** A value that each node records as it joins. */
export interface FixedValue {
  field: string;
  value?: string;
  mayBeAdded?: boolean;
}

/** What a feature does with `Settings`, which is the part of the cluster's settings that it reads. All of it is pure. */
export interface Behaviour<Settings, Contents = unknown> {
  /** Faults that the schema cannot see, with paths from `spec`. */
  check?(settings: Settings, size: { masters: number; nodes: number }): Iterable<FieldIssue>;
  /** What a node should have. The settings have the node's pool merged in. */
  render?(settings: Settings, node: NodeContext, sources: Sources<Contents>): NodeItem[];

  /** The objects whose changes wake the cluster. */
  inputs?(settings: Settings): InputRef[];
  /** For inputs that go onto the nodes. It throws a problem if they cannot be used. */
  resolve?(settings: Settings, read: ReadInput): ResolvedInputs<Contents>;
  /** The files in which every master has the accepted contents, which the inputs may no longer hold. */
  copies?(settings: Settings): string[];
  /** The state that a cluster takes although its change is held, such as a new password. */
  refresh?(accepted: Settings, current: Settings): object;

  /** Replaces the default, which is that the held fields of `nodeOs` belong to the host. */
  madeFrom?(settings: Settings): Partial<Record<Component, object>>;
  /** Replaces the default, which is a hash of each value in the held fields. */
  values?(settings: Settings): HeldValues;
  /** Replaces the default, which is each fixed field under its own name. */
  fixed?(settings: Settings): Record<string, FixedValue>;
  /** What an edit of this setting restarts besides the readers of its items. */
  alsoRestarts?(setting: string, after: Settings): string[];
  /** The name under which `plan` shows a value of `state`. Nothing hides it. */
  nameOfState?(keys: string[]): string | undefined;
}

export interface Fields<Kubeadm = Shape, Os = Shape, NodeOs = Shape, State = Shape> {
  /** Its fields in `spec.kubeadm`. */
  kubeadm: Kubeadm;
  /** Its fields in `spec.os` that hold for the whole cluster. */
  os: Os;
  /** Its fields in `spec.os` that a pool may set too. The settings have them under `os`. */
  nodeOs: NodeOs;
  /** What stands for its inputs and its progress among the accepted settings. */
  state: State;
}

export interface Declaration<Field extends PropertyKey> {
  change: Record<Field, Change>;
  /** The held or fixed fields that the masters do not record, since the cluster or `state` shows what it runs. */
  unrecorded?: Field[];
}

export type Feature<Settings> = Fields & Declaration<string> & Behaviour<Settings>;

/** Declares a feature. The compiler asks for the `change` of every field. */
export function feature<
  Kubeadm extends Shape = None,
  Os extends Shape = None,
  NodeOs extends Shape = None,
  State extends Shape = None,
  Settings = object,
  Contents = unknown,
>(
  definition: Partial<Fields<Kubeadm, Os, NodeOs, State>> &
    NoInfer<Declaration<keyof Kubeadm | keyof Os | keyof NodeOs>> &
    Behaviour<Settings, Contents>,
): Fields<Kubeadm, Os, NodeOs, State> & Declaration<string> & Behaviour<Settings, Contents> {
  return { kubeadm: {}, os: {}, nodeOs: {}, state: {}, ...definition } as ReturnType<
    typeof feature<Kubeadm, Os, NodeOs, State, Settings, Contents>
  >;
}

export const inKubeadm = (message: string, ...path: string[]): FieldIssue => ({ path: ['kubeadm', ...path], message });
