import type { ChartSpec } from './schema.js';
import type { ConfigMap } from '../resource/builtin.js';
import { parseJson } from '../resource/json.js';
import { z } from '../resource/zod.js';

/** In the cluster: how far each release is. It goes back in time with a restore, as the releases do. */
export const CHART_RECORDS = { namespace: 'kube-system', name: 'metalflow-charts' };

const record = z.object({
  state: z.enum(['changing', 'ready', 'rollingBack', 'failed', 'uninstalled']),
  /** The hash of the chart and the values that this is about. */
  digest: z.string(),
  /** The hash of those that were last seen ready. */
  proven: z.string().optional(),
  /** The revision that a failed upgrade goes back to. */
  fallback: z.int().optional(),
  /** When the wait for its workloads began. */
  since: z.number().optional(),
  failure: z.object({ attempt: z.string(), reason: z.string(), message: z.string() }).optional(),
});

export type ChartRecord = z.output<typeof record>;

/** What a chart of the spec comes to, with its Secrets. */
export interface ChartGoal {
  digest: string;
  /** Also changes with the login, the timeout and each `retry`, all of which end a failure. */
  attempt: string;
}

export function recordKeyOf(name: string, { namespace }: ChartSpec): string {
  return `${namespace}.${name}`;
}

export function parseChartRecords(configMap: ConfigMap | undefined): Partial<Record<string, ChartRecord>> {
  return Object.fromEntries(Object.entries(configMap?.data ?? {}).map(([key, text]) => [key, parseJson(record, text)]));
}

/** Helm is done with one that is `installed`. One that is `late` is also past its timeout, with nothing to go back to. */
export type Standing = 'due' | 'installed' | 'late' | 'done' | 'failed';

export function standingOf({ once, uninstall }: ChartSpec, goal: ChartGoal | undefined, found?: ChartRecord): Standing {
  const { state, digest, proven, since, failure } = found ?? {};
  if (state === 'failed' && failure?.attempt === goal?.attempt) return 'failed';
  if (uninstall) return state === 'uninstalled' ? 'done' : 'due';
  if (once && proven && state !== 'rollingBack') return 'done';
  if (digest !== goal?.digest) return 'due';
  if (state === 'changing' && since) return failure?.attempt === goal?.attempt ? 'late' : 'installed';
  return state === 'ready' ? 'done' : 'due';
}
