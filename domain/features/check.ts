import { digestOf } from '../resource/names.js';
import type { FieldIssue } from '../resource/validation.js';
import type { Behaviour } from './feature.js';
import { withPool, type Settings } from './pools.js';
import { features } from './schema.js';

type Size = Parameters<NonNullable<Behaviour<Settings>['check']>>[1];

/** Where a pool has what the cluster has at these paths. */
const IN_POOL: [cluster: string[], pool: string[]][] = [
  [['kubeadm', 'config', 'KubeletConfiguration'], ['kubelet']],
  [['kubeadm', 'config'], ['kubelet']],
  [['os'], ['os']],
];

function issuesOf(settings: Settings, size: Size): FieldIssue[] {
  return features.flatMap((each) => [...(each.check?.(settings, size) ?? [])]);
}

/** Every feature's faults, with paths from `spec`. A pool is checked as its nodes would have it. */
export function checkSettings(settings: Settings, size: Size): FieldIssue[] {
  const issues = issuesOf(settings, size);
  const known = new Set(issues.map(digestOf));
  const ofPools = Object.entries(settings.pools ?? {}).flatMap(([name, pool]) =>
    issuesOf(withPool(settings, pool), size)
      .filter((issue) => !known.has(digestOf(issue)))
      .map(({ path, message }) => {
        const [from = [], to = []] = IN_POOL.find(([start]) => start.every((key, index) => path[index] === key)) ?? [];
        return { path: ['pools', name, ...to, ...path.slice(from.length)], message };
      }),
  );
  return [...issues, ...ofPools];
}
