import type { Component } from '../node/items.js';
import { configured, merge, without, type Document } from '../resource/documents.js';
import { z } from '../resource/zod.js';
import type { Change, Feature, Fields, FixedValue, HeldValues, Shape } from './feature.js';
import { OLDEST_MINOR } from './kubernetes/index.js';
import { DEFAULT_POD_SUBNET } from './network/index.js';
import { poolsSpec, type Settings } from './pools.js';
import { features, kubeadmSpec, shapeOf, type KubeadmSpec, type OsSpec } from './schema.js';

export interface SettingsSpec {
  kubeadm: KubeadmSpec;
  PodSubnet?: string;
  os?: OsSpec;
  pools?: Settings['pools'];
}

/** The settings of a spec, before its inputs have been read. */
export function settingsOf({ kubeadm, PodSubnet = DEFAULT_POD_SUBNET, os, pools }: SettingsSpec): Settings {
  const ofNodes = without(os, ...Object.keys(shapeOf('os')));
  return {
    ...kubeadm,
    podSubnet: PodSubnet,
    ...without(os, ...Object.keys(ofNodes)),
    ...(Object.keys(ofNodes).length > 0 && { os: ofNodes }),
    ...(pools && { pools }),
  };
}

/** Every feature as it is when a spec sets nothing. */
export function defaultSettings(version = `1.${OLDEST_MINOR}.0`): Settings {
  return settingsOf({ kubeadm: kubeadmSpec.parse({ version }) });
}

/** The fields of one part of a feature whose edits are of these kinds. */
export function fieldsOf(feature: Feature<never>, part: keyof Fields, ...changes: Change[]): string[] {
  return Object.keys(feature[part]).filter((field) => changes.some((change) => feature.change[field] === change));
}

export function pick(settings: object | undefined, keys: string[]): Document {
  return Object.fromEntries(keys.map((key) => [key, configured(settings, key)]));
}

const recordedShapeOf = (part: 'kubeadm' | 'os' | 'nodeOs'): Shape =>
  Object.fromEntries(
    features.flatMap((each) =>
      fieldsOf(each, part, 'held', 'fixed')
        .filter((field) => !each.unrecorded?.includes(field))
        .map((field) => [field, each[part][field] as z.ZodType]),
    ),
  );

/** What the masters record as accepted: the held and fixed fields, and what stands for the inputs. */
export const RECORDED: Shape = {
  ...recordedShapeOf('kubeadm'),
  ...recordedShapeOf('os'),
  ...shapeOf('state'),
  os: z.object(recordedShapeOf('nodeOs')).optional(),
  pools: poolsSpec.optional(),
};

export function fixedValuesOf(settings: Settings): Record<string, FixedValue> {
  const byDefault = (each: Feature<Settings>): [string, FixedValue][] =>
    fieldsOf(each, 'kubeadm', 'fixed').map((field) => [
      field,
      { field: `spec.kubeadm.${field}`, value: JSON.stringify(configured(settings, field)) },
    ]);
  return Object.fromEntries(
    features.flatMap((each) => (each.fixed ? Object.entries(each.fixed(settings)) : byDefault(each))),
  );
}

/** What each component of a node is made from, under the names that users know. */
export function settingsByComponent(settings: Settings): Record<Component, Document> {
  const parts = features.map(
    (each) => each.madeFrom?.(settings) ?? { host: { os: pick(settings.os, fieldsOf(each, 'nodeOs', 'held')) } },
  );
  return parts.reduce(merge, { host: {}, kubelet: {}, controlPlane: {}, kubeProxy: {} }) as Record<Component, Document>;
}

/** The held settings, for a Rollout to compare. */
export function heldValuesOf(settings: Settings): HeldValues {
  const held = (each: Feature<Settings>, part: keyof Fields, from: object | undefined = settings): Document =>
    pick(from, fieldsOf(each, part, 'held'));
  const parts = features.map(
    (each) =>
      each.values?.(settings) ?? {
        hashed: { ...held(each, 'kubeadm'), os: { ...held(each, 'os'), ...held(each, 'nodeOs', settings.os ?? {}) } },
      },
  );
  const nodes = Object.fromEntries(Object.entries(settings.nodePools ?? {}).map(([name, pool]) => [name, { pool }]));
  return parts.reduce(merge, { hashed: { pools: settings.pools, nodes } }) as HeldValues;
}
