import { chartOrder } from '../../charts/order.js';
import { recordKeyOf, standingOf, type ChartRecord, type Standing } from '../../charts/record.js';
import type { Obstacle } from '../../resource/problem.js';
import { refusal } from '../changes.js';
import type { Draft } from './draft.js';
import type { Aim, Situation } from './situation.js';

/**
 * A chart is waited for only when another needs it, or at the end, since a later one may be the pod network. Gives the
 * failure that stands, if one does.
 */
export function planCharts(draft: Draft, { goal, facts, unreachable }: Situation, aim: Aim): Obstacle | undefined {
  const { charts = {} } = aim.settings;
  // With a node down no DaemonSet rolls out, and a good chart would be rolled back for it.
  if (unreachable.length > 0) return undefined;
  const recordOf = (name: string): ChartRecord | undefined =>
    charts[name] && facts.cluster?.charts?.[recordKeyOf(name, charts[name])];
  const standings = new Map<string, Standing | 'held'>();
  const pending = new Set<string>();
  const awaitCharts = (names: string[]): void => {
    for (const name of names) if (pending.delete(name)) draft.add('charts', { kind: 'awaitChart', name });
  };

  for (const name of chartOrder(charts)) {
    const chart = charts[name];
    if (!chart) continue;
    const standing = standingOf(chart, goal.inputs.charts?.[name], recordOf(name));
    // Charts are part of a change, which is taken whole or not at all.
    const isHeld =
      (aim.source === 'accepted' && recordOf(name)?.state !== 'rollingBack') ||
      chart.after.some((other) => ['failed', 'held'].includes(standings.get(other) ?? ''));
    standings.set(name, standing === 'due' && isHeld ? 'held' : standing);
    if (standings.get(name) !== 'due' || chart.uninstall) continue;
    awaitCharts(chart.after);
    draft.add('charts', { kind: 'installChart', name });
    pending.add(name);
  }

  const failed = [...standings.keys()].filter((name) => standings.get(name) === 'failed').map(recordOf);
  const { reason, message = '' } = failed[0]?.failure ?? {};
  const obstacle = reason ? refusal(reason, message) : undefined;
  // One that has never worked may be the network, and then nothing that is waited for would come.
  if (failed.some((record) => !record?.proven) && !facts.cluster?.dnsReady) draft.stopAt(obstacle);
  awaitCharts([...pending]);
  for (const [name, standing] of [...standings].toReversed()) {
    if (standing === 'due' && charts[name]?.uninstall && !obstacle)
      draft.add('charts', { kind: 'uninstallChart', name });
  }
  if (aim.source === 'spec' && aim.settings.kubeProxy === false && facts.cluster?.hasKubeProxy && !obstacle)
    draft.add('charts', { kind: 'removeKubeProxy' });
  return obstacle;
}
